"""Sparing a detector from looking twice at the same frame."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sightloop.core.codec import from_bytes, to_bytes
from sightloop.core.files import write_atomically
from sightloop.core.types import Detections, Frame
from sightloop.models.bases.base import Base, CheaperLooks
from sightloop.models.detector import Detector


class MemoryCache:
    """Keeps its answers on the last `frames` frames."""

    def __init__(self, detector: Detector, frames: int) -> None:
        self._detector, self._frames = detector, frames
        self._answers: dict[tuple[int, int], Detections] = {}

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        key = frame.segment, frame.index
        if key not in self._answers:
            self._answers[key] = self._detector.detect(frame)
            if len(self._answers) > self._frames:
                del self._answers[next(iter(self._answers))]
        return self._answers[key]


class DiskCache:
    """Keeps its answers in a folder, each under the name that `key` gives its frame."""

    def __init__(self, detector: Detector, folder: Path, key: Callable[[Frame], str]) -> None:
        self._detector, self._folder, self._key = detector, folder, key

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        if background is not None:  # An answer that depends on it would not hold for the next.
            return self._detector.detect(frame, background)
        path = self._folder / self._key(frame)
        if not path.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            write_atomically(path, to_bytes(self._detector.detect(frame)))
        return from_bytes(path.read_bytes(), Detections)


def by_index(frame: Frame) -> str:
    """For the frames of one recording."""
    return str(frame.index)


def by_content(frame: Frame) -> str:
    """For the frames of any number of recordings."""
    return hashlib.sha256(frame.image.tobytes() + repr(frame.size).encode()).hexdigest()[:32]


def with_disk_cache(folder: Path, base: Base, key: Callable[[Frame], str] = by_index) -> Base:
    def kept(detector: Detector, name: str) -> DiskCache:
        return DiskCache(detector, folder / name, key)

    cheaper = base.cheaper_looks
    return Base(
        kept(base.published, "published"),
        kept(base.second_look, "second"),
        cheaper
        and CheaperLooks(kept(cheaper.quick, "quick"), kept(cheaper.medium, "medium"), kept(cheaper.full, "full")),
    )
