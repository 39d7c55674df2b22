"""Running a live camera's specialist on its own CPU or on the GPU, whichever has lately been quicker."""

import itertools
import time
from contextlib import suppress

import numpy as np

from sightloop.core.types import Checkpoint, Detections, Frame
from sightloop.models.compute import Compute
from sightloop.models.detector import Detector, DetectorTimeout
from sightloop.models.specialist.detector import Specialist

_TRIAL_FRAMES = 25
"""One frame in so many goes to the slower of the two, in case that has changed."""


class QuickerSpecialist(Specialist):
    def __init__(self, checkpoint: Checkpoint, compute: Compute, on_gpu: Detector) -> None:
        """`on_gpu` asks another process, and must give up soon."""
        super().__init__(checkpoint, compute)
        self._on_gpu = on_gpu
        self._frames = itertools.count()
        self._cpu_seconds = self._gpu_seconds = np.inf

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        is_trial = next(self._frames) % _TRIAL_FRAMES == 1
        if (self._gpu_seconds < self._cpu_seconds) != is_trial:
            start, before, self._gpu_seconds = time.perf_counter(), self._gpu_seconds, np.inf
            with suppress(DetectorTimeout):
                found = self._on_gpu.detect(frame, background)
                self._gpu_seconds = _smoothed(before, time.perf_counter() - start)
                return found
        start = time.perf_counter()
        found = super().detect(frame, background)
        self._cpu_seconds = _smoothed(self._cpu_seconds, time.perf_counter() - start)
        return found


def _smoothed(before: float, seconds: float) -> float:
    return seconds if before == np.inf else 0.7 * before + 0.3 * seconds
