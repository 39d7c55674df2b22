"""Finding a Hugging Face model's files, and its classes by name."""

import difflib
import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from sightloop.errors import InputError, SightloopError

CLASS_GROUPS = {"vehicle": ("car", "bus", "truck")}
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
    return all(any(any(folder.glob(pattern)) for pattern in patterns) for patterns in needs)


def _from_hub(base: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import errors, snapshot_download, try_to_load_from_cache

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        cached = try_to_load_from_cache(base, "config.json")
        if isinstance(cached, str) and _is_complete(Path(cached).parent):
            return Path(cached).parent
        for weights in _WEIGHTS:
            folder = Path(snapshot_download(base, allow_patterns=["*.json", weights]))
            if _is_complete(folder):
                break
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


def read_labels(folder: Path) -> list[str]:
    """The model's class names in lower case, in the order of its outputs."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
        if not all(name.endswith("ForObjectDetection") for name in config.get("architectures") or ()):
            raise InputError(f"the base is a {config['architectures'][0]}, not an object-detection model")
        names = {int(position): name.lower() for position, name in config["id2label"].items()}
    except (ValueError, KeyError, AttributeError):
        raise InputError(f"{folder / 'config.json'} doesn't list the model's classes under id2label") from None
    return [names.get(position, "n/a") for position in range(len(names))]


def class_members(labels: Sequence[str], classes: Sequence[str]) -> list[list[int]]:
    """For each wanted class, the model's outputs that count as it."""
    members = []
    for name in classes:
        names = (name,) if name in labels else CLASS_GROUPS.get(name, ())
        members.append([position for position, label in enumerate(labels) if label in names])
        if not members[-1]:
            groups = {group for group, parts in CLASS_GROUPS.items() if set(parts) & set(labels)}
            known = sorted({*labels, *groups} - {"n/a"})
            near = difflib.get_close_matches(name, known, n=1)
            hint = f" Did you mean '{near[0]}'?" if near else ""
            raise InputError(f"the base has no class '{name}'.{hint} It knows: {', '.join(known)}")
    return members
