"""Finding a model's files: in a folder, in Hugging Face's cache, or on its hub."""

import itertools
import logging
import os
from contextlib import nullcontext, suppress
from pathlib import Path

from sightloop.core.errors import InputError, SightloopError

YUNET = "*yunet*.onnx"
_WEIGHTS = ("*.safetensors", "pytorch_model*.bin")
_LONGEST_TIMEOUT = 86400


def locate(base: str) -> Path:
    """The folder of a model given by folder or hub id. The hub is contacted only if the model isn't cached."""
    folder = Path(base).expanduser()
    if not folder.is_dir():
        folder = _from_hub(base)
    if not _is_complete(folder):
        raise InputError(f"{base} is not a Hugging Face detector: it needs config.json, a preprocessor and weights")
    return folder.resolve()


def _is_complete(folder: Path) -> bool:
    def has(*patterns: str) -> bool:
        return any(itertools.chain.from_iterable(map(folder.glob, patterns)))

    return has(YUNET) or (has("config.json") and has("*processor_config.json") and has(*_WEIGHTS))


def _from_hub(base: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants, errors, snapshot_download

    # Some mirrors ask for a timeout of years, and the hub's HTTP library overflows on it.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        for cached in True, False:
            for weights in _WEIGHTS:
                with suppress(errors.LocalEntryNotFoundError) if cached else nullcontext():
                    wanted = ["*.json", YUNET, weights]
                    folder = Path(snapshot_download(base, allow_patterns=wanted, local_files_only=cached))
                    if _is_complete(folder):
                        return folder
        return folder
    except errors.HFValidationError:
        raise InputError(f"{base} is neither a folder nor a model hub id") from None
    except errors.RepositoryNotFoundError:
        raise InputError(f"the model hub has no model {base} that you may download") from None
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        raise SightloopError(
            f"can't download {base} from the model hub ({type(error).__name__}): "
            "check the name and the network, or give a model's folder"
        ) from None
