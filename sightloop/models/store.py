"""One camera's trained versions, as safetensors files."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from sightloop.errors import SightloopError
from sightloop.files import write_atomically
from sightloop.models.detector import Detector
from sightloop.models.specialist import Specialist
from sightloop.run import Camera, Run
from sightloop.types import Checkpoint

_ARCHITECTURES: dict[str, Callable[[Checkpoint, int], Detector]] = {"specialist": Specialist}
_VIEWS = "sightloop.views"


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
        try:
            with safetensors.safe_open(self._path(version), "numpy") as file:
                about, tensors = (
                    json.loads(file.metadata()["sightloop"]),
                    {
                        name: file.get_tensor(name)
                        for name in file.keys()  # noqa: SIM118
                    },
                )
            if about["sha256"] == _digest(tensors):
                views = tensors.pop(_VIEWS)
                return Checkpoint(about["method"], tensors, about["settings"], views)
        except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError):
            pass
        raise DamagedCheckpoint(f"{self._path(version)} is missing or damaged")

    def latest(self) -> Checkpoint | None:
        """The newest version that is whole, promoted or not."""
        for version in reversed(self.versions()):
            try:
                return self.load(version)
            except DamagedCheckpoint:
                continue
        return None

    def discard(self, version: int) -> None:
        self._path(version).unlink(missing_ok=True)

    def _path(self, version: int) -> Path:
        return self._folder / f"{version:06d}.safetensors"


def _digest(tensors: dict[str, np.ndarray]) -> str:
    return hashlib.sha256(b"".join(tensors[name].tobytes() for name in sorted(tensors))).hexdigest()
