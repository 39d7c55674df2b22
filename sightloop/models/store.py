"""One camera's trained versions, as safetensors files."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from sightloop.models.base import load_finetuned
from sightloop.models.checkpoints import DamagedCheckpoint, method_of, read_checkpoint, write_checkpoint
from sightloop.models.detector import Detector
from sightloop.models.sliding_window import SlidingWindow, classifiers_of
from sightloop.models.specialist import Specialist
from sightloop.run import Camera, Run
from sightloop.types import Checkpoint

_ARCHITECTURES: dict[str, Callable[[Checkpoint, int], Detector]] = {
    "specialist": Specialist,
    "finetune": load_finetuned,
    "manifold": lambda checkpoint, _: SlidingWindow(classifiers_of(checkpoint)),
}
CHEAP = ("specialist",)
"""The methods whose models cost far less to run than the base."""
_MOST_LARGE = 3


def load_detector(checkpoint: Checkpoint, threads: int = 0) -> Detector:
    return _ARCHITECTURES[checkpoint.method](checkpoint, threads)


class ModelStore:
    def __init__(self, run: Run, camera: Camera) -> None:
        self._folder = run.folder / "models" / str(camera.id)

    def versions(self) -> list[int]:
        return sorted(int(path.stem) for path in self._folder.glob("*.safetensors") if path.stem.isdecimal())

    def save(self, version: int, checkpoint: Checkpoint) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_checkpoint(self._path(version), checkpoint)

    def load(self, version: int) -> Checkpoint:
        return read_checkpoint(self._path(version))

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
        return {version: method for version in self.versions() if (method := method_of(self._path(version)))}

    def _path(self, version: int) -> Path:
        return self._folder / f"{version:06d}.safetensors"
