"""The one interface that every detector has."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np

from sightloop.core.types import Detections, Frame


class Detector(Protocol):
    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        """Find the wanted classes. `background` is the empty scene, at any size, for detectors that use one."""
        ...


def detect_all(
    detector: Detector, frames: Sequence[Frame], heartbeat: Callable[[], object], streams: int = 1
) -> list[Detections]:
    """Runs `streams` frames at a time, which keeps the cores busier than sharing them within one frame."""
    answers = []
    with ThreadPoolExecutor(streams) as executor:
        for found in executor.map(detector.detect, frames, buffersize=2 * streams):
            answers.append(found)
            heartbeat()
    return answers


class DetectorTimeout(Exception):
    """The base didn't answer in time: it is starting, or has died."""


class DetectorRefused(DetectorTimeout):
    """It never will: the process that was asked can't load that version."""
