"""Finding a model's files: in a folder, in Hugging Face's cache, or on its hub."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from sightloop.core.errors import InputError, SightloopError

YUNET = "*yunet*.onnx"
_WEIGHTS = ("*.safetensors", "pytorch_model*.bin")


def locate(base: str) -> Path:
    """The folder of a model given by folder or hub id. The hub is contacted only if the model isn't cached."""
    folder = Path(base).expanduser()
    if not folder.is_dir():
        folder = _from_hub(base)
    if not _is_complete(folder):
        raise InputError(f"{base} is not a Hugging Face detector: it needs config.json, a preprocessor and weights")
    return folder.resolve()


def _is_complete(folder: Path) -> bool:
    needs = (("config.json",), ("*processor_config.json",), _WEIGHTS)
    return all(any(any(folder.glob(pattern)) for pattern in patterns) for patterns in needs) or any(folder.glob(YUNET))


def _from_hub(base: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import errors, snapshot_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        for cached in True, False:
            for weights in _WEIGHTS:
                with suppress(*[errors.LocalEntryNotFoundError] * cached):
                    wanted = ["*.json", YUNET, weights]
                    folder = Path(snapshot_download(base, allow_patterns=wanted, local_files_only=cached))
                    if _is_complete(folder):
                        return folder
        return folder
    except errors.HFValidationError:
        raise InputError(f"the base {base} is neither a folder nor a model hub id") from None
    except errors.RepositoryNotFoundError:
        raise InputError(f"the model hub has no model {base} that you may download") from None
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        raise SightloopError(
            f"can't download {base} from the model hub ({type(error).__name__}): "
            "check the name and the network, or give a model folder with --base"
        ) from None
