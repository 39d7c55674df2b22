"""Sparing a detector from looking twice at the same frame."""

from pathlib import Path

import numpy as np

from sightloop.codec import from_bytes, to_bytes
from sightloop.files import write_atomically
from sightloop.models.base import Base
from sightloop.models.detector import Detector
from sightloop.types import Detections, Frame


class Remembered:
    """Keeps its answers on the last `frames` frames."""

    def __init__(self, detector: Detector, frames: int) -> None:
        self._detector, self._frames = detector, frames
        self._answers: dict[tuple[int, int], Detections] = {}

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        key = frame.take, frame.index
        if key not in self._answers:
            self._answers[key] = self._detector.detect(frame)
            if len(self._answers) > self._frames:
                del self._answers[next(iter(self._answers))]
        return self._answers[key]


class Kept:
    """Keeps its answers on one recording in a folder."""

    def __init__(self, detector: Detector, folder: Path) -> None:
        self._detector, self._folder = detector, folder
        folder.mkdir(parents=True, exist_ok=True)

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        path = self._folder / str(frame.index)
        if not path.exists():
            write_atomically(path, to_bytes(self._detector.detect(frame)))
        return from_bytes(path.read_bytes(), Detections)


def kept_in(folder: Path, base: Base) -> Base:
    return Base(Kept(base.published, folder / "published"), Kept(base.second_look, folder / "second"))
