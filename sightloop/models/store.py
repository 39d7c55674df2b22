"""One camera's trained versions, as safetensors files."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from sightloop.errors import SightloopError
from sightloop.files import write_atomically
from sightloop.models.base import load_finetuned
from sightloop.models.detector import Detector
from sightloop.models.specialist import Specialist
from sightloop.run import Camera, Run
from sightloop.types import Checkpoint

_ARCHITECTURES: dict[str, Callable[[Checkpoint, int], Detector]] = {
    "specialist": Specialist,
    "finetune": load_finetuned,
}
CHEAP = ("specialist",)
"""The methods whose models cost far less to run than the base."""
_MOST_LARGE = 3
_VIEWS = "sightloop.views"
_DAMAGE = (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError)


class DamagedCheckpoint(SightloopError):
    pass


def load_detector(checkpoint: Checkpoint, threads: int = 0) -> Detector:
    return _ARCHITECTURES[checkpoint.method](checkpoint, threads)


class ModelStore:
    def __init__(self, run: Run, camera: Camera) -> None:
        self._folder = run.folder / "models" / str(camera.id)

    def versions(self) -> list[int]:
        return sorted(int(path.stem) for path in self._folder.glob("*.safetensors") if path.stem.isdecimal())

    def save(self, version: int, checkpoint: Checkpoint) -> None:
        tensors = {**checkpoint.weights, _VIEWS: checkpoint.views}
        about = {"method": checkpoint.method, "settings": checkpoint.settings, "sha256": _digest(tensors)}
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._path(version), safetensors.numpy.save(tensors, {"sightloop": json.dumps(about)}))

    def load(self, version: int) -> Checkpoint:
        with suppress(*_DAMAGE):
            about, tensors = self._about(version), safetensors.numpy.load_file(self._path(version))
            if about["sha256"] == _digest(tensors):
                views = tensors.pop(_VIEWS)
                return Checkpoint(about["method"], tensors, about["settings"], views)
        raise DamagedCheckpoint(f"{self._path(version)} is missing or damaged")

    def latest_of_each(self) -> dict[str, Checkpoint]:
        """By method, the newest version that is whole, promoted or not."""
        latest: dict[str, Checkpoint] = {}
        for version, method in reversed(self._methods().items()):
            if method not in latest:
                with suppress(DamagedCheckpoint):
                    latest[method] = self.load(version)
        return latest

    def prune(self, served: Sequence[int]) -> None:
        """`served` is in order of time. Keep those, but only the last few large ones, and each method's newest."""
        methods = self._methods()
        newest = {method: version for version, method in methods.items()}
        large = [version for version in dict.fromkeys(reversed(served)) if methods.get(version, CHEAP[0]) not in CHEAP]
        for version in set(self.versions()) - (set(served) - set(large[_MOST_LARGE:])) - set(newest.values()):
            self.discard(version)

    def discard(self, version: int) -> None:
        self._path(version).unlink(missing_ok=True)

    def _methods(self) -> dict[int, str]:
        """By version, oldest first."""
        methods = {}
        for version in self.versions():
            with suppress(*_DAMAGE):
                methods[version] = self._about(version)["method"]
        return methods

    def _about(self, version: int) -> dict[str, Any]:
        with safetensors.safe_open(self._path(version), "numpy") as file:
            return json.loads(file.metadata()["sightloop"])

    def _path(self, version: int) -> Path:
        return self._folder / f"{version:06d}.safetensors"


def _digest(tensors: dict[str, np.ndarray]) -> str:
    return hashlib.sha256(b"".join(tensors[name].tobytes() for name in sorted(tensors))).hexdigest()
