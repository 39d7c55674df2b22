"""A generic detector as one live camera uses it: at a size that keeps pace, and with that camera's thresholds."""

import functools
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from sightloop.core.types import Detections, Frame
from sightloop.models.bases.transforms import is_small
from sightloop.models.detector import Detector
from sightloop.serving.agreement import Agreement
from sightloop.serving.focus import detect_in
from sightloop.serving.live_thresholds import LiveThresholds, Look
from sightloop.serving.shared_detector import SharedDetector

_FRESH_SECONDS = 0.25
"""A look that takes less is followed about as well as any quicker one."""
_FOLLOWED_WELL = 0.85
"""The agreement of followed boxes with the next look, from which the detector can afford to rest."""
_PATIENCE = 0.1, 1.0
"""The seconds for which a frame may wait for a look. Between them, it must be over that long before the next frame."""
SHORT_REST, LONG_REST = 0.1, 1.0
"""Of a look's own time."""


@dataclass(frozen=True, eq=False)
class Shot:
    """What a look is to be at."""

    frame: Frame
    background: np.ndarray | None
    interval: float
    """Seconds between the camera's frames."""
    window: np.ndarray | None = None
    """A part of the frame, or None for all of it."""

    @property
    def patience(self) -> float:
        """The age in seconds up to which the frame may wait for a look."""
        return float(np.clip(self.interval - _PATIENCE[0], *_PATIENCE))


@dataclass(frozen=True)
class SizedDetector:
    detector: Detector
    cost: float = 1.0
    """Of a look, against the detector's smallest size."""


class LiveDetector:
    def __init__(
        self,
        name: str,
        sizes: Sequence[SizedDetector],
        shared: SharedDetector,
        thresholds: LiveThresholds | None,
    ) -> None:
        """`sizes` has the cheapest first. With no `thresholds`, it is left as it is."""
        self.name, self.shared, self.thresholds, self._sizes = name, shared, thresholds, sizes
        self.following = Agreement()
        """Of the boxes that were followed up to each of its looks, with that look."""

    def seconds_for(self, shot: Shot) -> float:
        return self._size_for(shot).cost * self.shared.timing.seconds

    def start(self, shot: Shot, is_urgent: bool) -> Future[Look | None] | None:
        """None if it isn't this camera's turn."""
        size = self._size_for(shot)
        can_rest = not is_urgent or (self.following.f1 or 0) >= _FOLLOWED_WELL
        rest = LONG_REST if can_rest else SHORT_REST
        look = functools.partial(self._look, size.detector, shot)
        return self.shared.start(look, is_urgent, rest, lambda seconds: self.shared.timing.note(seconds / size.cost))

    def calibrate(self, look: Look) -> Detections:
        return self.thresholds.apply(look) if self.thresholds else look.found

    def _look(self, detector: Detector, shot: Shot) -> Look:
        if self.thresholds is None:
            return Look(detector.detect(shot.frame), None)
        return Look.of(detect_in(shot.window, detector, shot.frame), shot.frame, shot.background)

    def _size_for(self, shot: Shot) -> SizedDetector:
        """The largest that is quick enough. A small frame would only be blurred by any but the first."""
        longest = max(shot.patience, _FRESH_SECONDS)
        quick_enough = [each for each in self._sizes if each.cost * self.shared.timing.seconds <= longest]
        return quick_enough[-1] if quick_enough and not is_small(shot.frame) else self._sizes[0]
