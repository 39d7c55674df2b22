"""Keeping a live camera's pace, with a base that may be far too slow to see every frame."""

import time
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import replace

import numpy as np

from sightloop.core.tiers import Tier
from sightloop.core.types import Detections, Frame
from sightloop.models.bases.base import Base
from sightloop.models.bases.cache import MemoryCache
from sightloop.models.detector import Detector, DetectorTimeout
from sightloop.serving.base_lock import BaseLock
from sightloop.serving.following import BoxFollower
from sightloop.serving.inference import Inference, Prediction

UNANSWERED = Prediction(Detections.of(), "none")
_BUSY_SHARE = 0.4
"""The base keeps pace if looking at every frame of every camera would take less than this share of the time."""
CPU_TIMING_SHARE, GPU_TIMING_SHARE = 0.002, 0.05
"""Of the time, for looks that only time the base. On a CPU they are taken from learning."""
_SMOOTHING = 0.2
"""The weight of the newest timing in a running mean."""


class _Timed:
    def __init__(self, detector: Detector, timing_share: float) -> None:
        self._detector, self._timing_share = detector, timing_share
        self.seconds = np.inf
        self._fresh_until = 0.0

    @property
    def is_stale(self) -> bool:
        """Whether it is due to be timed again."""
        return time.perf_counter() > self._fresh_until

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        start, before, self.seconds = time.perf_counter(), self.seconds, np.inf
        found = self._detector.detect(frame)
        seconds = time.perf_counter() - start
        # The first look includes compiling, so a quicker one is believed at once.
        self.seconds = min(seconds, (1 - _SMOOTHING) * before + _SMOOTHING * seconds)
        if before < np.inf:
            self._fresh_until = start + self.seconds / self._timing_share
        return found


class Pacer:
    """A base that keeps pace is waited for. Any other looks on the `executor`, and its boxes are followed meanwhile.

    It then uses its quick look, which is fresher and leaves more of the machine to learning.
    """

    def __init__(
        self, base: Base, tier: Tier, executor: Executor, lock: BaseLock, timing_share: float = CPU_TIMING_SHARE
    ) -> None:
        self._tier, self._executor, self._lock = tier, executor, lock
        self._published, self._second_look = _Timed(base.published, timing_share), base.second_look
        self._quick = self._published if tier is Tier.BASE else _Timed(base.quick_look, timing_share)
        self.keeps_pace = False
        self.compared_until = 0.0
        """Until this time the base looks when it can, even if it isn't needed."""
        self.base_look: tuple[Frame, Detections] | None = None
        """The latest, for that comparison."""
        self.last_frame: Frame | None = None
        self._frame_seconds = 1.0
        self._follower, self._followed = BoxFollower(), UNANSWERED
        self._pending: tuple[Frame, Future[Prediction]] | None = None
        self._needed: Inference | None = None
        """This frame's, if it had to do with followed boxes."""
        self._waited_for = MemoryCache(self._published, 1)

    @property
    def answering_tier(self) -> Tier:
        """A base that can't keep pace can't be fused, so `fast` then stands in for `best`."""
        return Tier.FAST if self._tier is Tier.BEST and not self.keeps_pace else self._tier

    def start_frame(self, frame: Frame) -> Tier:
        last, self.last_frame, self._needed = self.last_frame, frame, None
        if last and last.segment == frame.segment and frame.index > last.index:
            step = (frame.time - last.time) / (frame.index - last.index)
            self._frame_seconds += _SMOOTHING * (max(step, 1e-3) - self._frame_seconds)
        self.collect(frame.time)
        self.keeps_pace = not self._pending and self._is_quick_enough(self._published)
        return self.answering_tier

    def fall_behind(self) -> Tier:
        self.keeps_pace = False
        return self.answering_tier

    def run(self, inference: Inference) -> Prediction:
        """While the base keeps pace, it may raise `DetectorTimeout`. Call `fall_behind` then, and try again."""
        if self.keeps_pace:
            return inference.run(Base(self._waited_for, self._second_look))
        frame = inference.frame
        if inference.is_slow:
            prediction = replace(self._followed, found=self._follower.detect(frame))
        else:
            prediction = inference.run(Base(self._follower, self._follower))
        is_followed = inference.is_slow or prediction.model == "base"
        if is_followed or prediction.model == "fused":
            self._needed = inference
        return UNANSWERED if is_followed and not self._follower.covers(frame) else prediction

    def end_frame(self, frame: Frame, prediction: Prediction) -> None:
        """Starts a look if this frame needed one, or to show the base, or to time it."""
        is_compared = frame.time < self.compared_until
        if self.keeps_pace:
            if prediction.model == "base":  # Should the base fall behind, these boxes are followed.
                self._follow(frame, prediction)
            with suppress(DetectorTimeout):
                self.base_look = (frame, self._waited_for.detect(frame)) if is_compared else None
            return
        # The published look is tried only if the quick one shows that it might keep pace.
        look = self._published if self._is_quick_enough(self._quick) and self._published.is_stale else self._quick
        to_show_or_time = is_compared or (self._tier is Tier.BEST and look.is_stale)
        if (self._needed or to_show_or_time) and not self._pending and self._lock.claim(frame.time):
            slow = self._needed if self._needed and self._needed.is_slow else None
            self._pending = frame, self._executor.submit(self._look, frame, look, slow, to_show_or_time)

    def collect(self, now: float) -> None:
        """Takes up a look that has ended. Call it even while no frames come."""
        if self._pending is None:
            return
        frame, look = self._pending
        if look.done():
            self._pending = None
            self._lock.finish(now, now - frame.time)
            with suppress(DetectorTimeout):
                self._follow(frame, look.result())

    def _follow(self, frame: Frame, prediction: Prediction) -> None:
        self._followed = prediction
        self._follower.correct(frame, prediction.found)

    def _is_quick_enough(self, look: _Timed) -> bool:
        return look.seconds * self._lock.cameras < _BUSY_SHARE * self._frame_seconds

    def _look(self, frame: Frame, look: Detector, slow: Inference | None, to_show_or_time: bool) -> Prediction:
        if to_show_or_time or not slow:
            found = look.detect(frame)
            self.base_look = frame, found
        return slow.run(Base(self._published, self._second_look)) if slow else Prediction(found, "base")
