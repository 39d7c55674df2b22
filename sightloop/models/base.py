"""The generic detector, which looks at a frame in two ways."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sightloop.models import hub
from sightloop.models.detector import Detector
from sightloop.models.huggingface import HuggingFaceDetector
from sightloop.types import Detections, Frame


@dataclass(frozen=True)
class Base:
    published: Detector
    second_look: Detector
    """Smaller and mirrored. No one input size suits every scene, and false alarms seldom survive both looks."""


def load_base(name: str, classes: Sequence[str], threads: int = 0) -> Base:
    """Quick: each look is compiled when it is first used."""
    folder = hub.locate(name)
    return Base(
        HuggingFaceDetector(folder, classes, threads=threads),
        HuggingFaceDetector(folder, classes, zoom=0.6, mirror=True, threads=threads),
    )


class Remembered:
    """Spares a detector from looking twice at the same frame. Keeps its answers on the last `frames` frames."""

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
