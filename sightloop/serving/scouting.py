"""Whether a scout may serve a camera. It earns that by agreeing with the base on the same frames."""

from concurrent.futures import Future
from contextlib import suppress

import numpy as np

from sightloop.core.deployment import THRESHOLD
from sightloop.core.types import Detections
from sightloop.models.bases.transforms import is_small
from sightloop.models.detector import Detector, DetectorTimeout
from sightloop.models.fusion import match
from sightloop.serving.agreement import SAME_OBJECT, Agreement
from sightloop.serving.live_detector import LiveDetector, Shot, SizedDetector
from sightloop.serving.live_thresholds import LiveThresholds, Look
from sightloop.serving.shared_detector import SharedDetector

_LOWEST_THRESHOLD, _MOVING_ODDS = 0.08, 1 / 8
"""A small detector gives faint objects low scores. Only boxes that the base confirms can bring its threshold down."""
_BARS = 0.4, 0.65
"""The agreement that it needs where the base's boxes can't be followed at all, and where they can be."""
_BASE_BIAS = 0.1
"""The base agrees with its own former boxes by about this much more than their accuracy warrants."""
_EARLY_SHARE, _SETTLED_SHARE = 0.25, 0.02
"""Of the base's time, for checking a scout: until its agreement is settled, and afterwards."""
_LARGE_COST = 2.4
_MOST_OF_INTERVAL = 0.8
"""The share of the time between frames that large looks at small frames may take."""


class Scout(LiveDetector):
    def __init__(self, small: Detector, large: Detector, shared: SharedDetector, classes: int) -> None:
        """`small` and `large` are one model at two input sizes, or at one."""
        self._thresholds = LiveThresholds(classes, _LOWEST_THRESHOLD, _MOVING_ODDS)
        super().__init__("scout", [SizedDetector(small), SizedDetector(large, _LARGE_COST)], shared, self._thresholds)
        self.agreement = Agreement()
        """With the base."""
        self._checked_at = -np.inf
        self._check: tuple[Future[Look], Future[Look | None]] | None = None
        """Its own look and the base's, while they are under way."""

    def is_trusted(self, base_f1: float) -> bool:
        """`base_f1` is how well what the base would deliver in its place agrees with the base's own looks."""
        return self.shared.is_answering and (self.agreement.f1 or 0) >= float(np.clip(base_f1 - _BASE_BIAS, *_BARS))

    def is_due_a_check(self, base: LiveDetector, base_looks_anyway: bool = False) -> bool:
        if self._check:
            return False
        if self._checked_at == -np.inf or base.shared.timing.seconds == np.inf:
            return True
        if base_looks_anyway and not (self.agreement.is_settled and self.shared.is_answering):
            return True
        share = _SETTLED_SHARE if self.agreement.is_settled else _EARLY_SHARE
        return self.shared.clock() - self._checked_at > base.shared.timing.seconds * base.shared.turns.cameras / share

    def start_check(self, shot: Shot, base_look: Future[Look | None]) -> None:
        """It goes with the base's turn, and needs none of its own."""
        self._checked_at = self.shared.clock()
        self._check = self.shared.executor.submit(self._look, self._size_for(shot).detector, shot), base_look

    def collect_check(self, base: LiveDetector) -> None:
        if not self._check or not all(each.done() for each in self._check):
            return
        (own_look, base_look), self._check = self._check, None
        with suppress(DetectorTimeout):
            own, self.shared.is_answering = own_look.result(), True
            if look := base_look.result():
                self._compare(own, base.calibrate(look))

    def _size_for(self, shot: Shot) -> SizedDetector:
        """A nano detector loses distant people at its own size. Only small frames that come fast make do with that."""
        small, large = self._sizes
        seconds = large.cost * self.shared.timing.seconds * self.shared.turns.cameras
        is_too_slow = np.inf > seconds > _MOST_OF_INTERVAL * shot.interval
        return small if is_too_slow and is_small(shot.frame) else large

    def _compare(self, own: Look, base: Detections) -> None:
        confirmed, _ = match(own.found, base.above(THRESHOLD), SAME_OBJECT)
        self._thresholds.observe(own, np.isin(np.arange(len(own.found)), confirmed))
        self.agreement.add(self.calibrate(own), base)
