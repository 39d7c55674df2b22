"""Checkpoints as safetensors files, with a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from sightloop.core.errors import SightloopError
from sightloop.core.files import write_atomically
from sightloop.core.types import Checkpoint

_VIEWS = "sightloop.views"
_DAMAGE = (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError)


class DamagedCheckpoint(SightloopError):
    pass


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    # safetensors writes an array's memory as it lies, whatever its strides.
    tensors = {name: np.asarray(each, order="C") for name, each in checkpoint.weights.items()}
    tensors[_VIEWS] = checkpoint.views
    about = {"method": checkpoint.method, "settings": checkpoint.settings, "sha256": _digest(tensors)}
    write_atomically(path, safetensors.numpy.save(tensors, {"sightloop": json.dumps(about)}))


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        about, tensors = _about(path), safetensors.numpy.load_file(path)
        if about["sha256"] == _digest(tensors):
            views = tensors.pop(_VIEWS)
            return Checkpoint(about["method"], tensors, about["settings"], views)
    except _DAMAGE:
        pass
    raise DamagedCheckpoint(f"{path} is missing or damaged")


def method_of(path: Path) -> str | None:
    """From the header alone. None if that is damaged."""
    try:
        return _about(path)["method"]
    except _DAMAGE:
        return None


def settings_of(path: Path) -> dict[str, Any]:
    """From the header alone. Empty if that is damaged."""
    try:
        return _about(path)["settings"]
    except _DAMAGE:
        return {}


def digest_of(path: Path) -> str | None:
    """Of its weights, as its header gives it."""
    try:
        return _about(path)["sha256"]
    except _DAMAGE:
        return None


def _about(path: Path) -> dict[str, Any]:
    with safetensors.safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["sightloop"])


def _digest(tensors: dict[str, np.ndarray]) -> str:
    return hashlib.sha256(b"".join(tensors[name].tobytes() for name in sorted(tensors))).hexdigest()
