"""Keeping a live camera's pace, with a base that may be far too slow to see every frame."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from sightloop.core.deployment import ClassPolicy
from sightloop.core.tiers import Tier
from sightloop.core.types import Detections, Frame
from sightloop.models.bases.base import Base
from sightloop.models.bases.cache import MemoryCache
from sightloop.models.detector import Detector, DetectorTimeout
from sightloop.serving.inference import Inference, Prediction
from sightloop.serving.live_detector import SHORT_REST, Shot
from sightloop.serving.live_thresholds import LiveThresholds, Look
from sightloop.serving.shared_detector import SMOOTHING, Clock, SharedDetector, Timing
from sightloop.serving.stand_in import StandIn

_BUSY_SHARE = 0.4
"""The base keeps pace if looking at every frame of every camera would take less than this share of the time."""
CPU_TIMING_SHARE, GPU_TIMING_SHARE = 0.002, 0.05
"""Of the time, for looks that only time the base. On a CPU they are taken from learning."""
_PUBLISHED_COST = 4
"""On a CPU, a costly base's published look takes at least this many glances' time."""
_HELPING = (0.4, ClassPolicy(1)), (0.8, ClassPolicy(0.5, 0.37, 0.74))
"""How a specialist that has passed only beside the base serves, if followed boxes agree with the base by less."""


class _Timed:
    def __init__(self, detector: Detector, clock: Clock) -> None:
        self.detector, self._clock = detector, clock
        self.timing = Timing(clock)

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        start = self._clock()
        try:
            found = self.detector.detect(frame)
        except DetectorTimeout:
            self.timing.note(np.inf)
            raise
        self.timing.note(self._clock() - start)
        return found


@dataclass(frozen=True)
class _Answered:
    """Stands where a detector would, with what has been found already."""

    found: Detections

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        return self.found


class Pacer:
    """A base that keeps pace is waited for, as published. For any other there is a `StandIn`."""

    def __init__(
        self, base: Base, tier: Tier, shared: SharedDetector, classes: int, timing_share: float = CPU_TIMING_SHARE
    ) -> None:
        self._tier, self._shared, self._timing_share = tier, shared, timing_share
        self._published, self._second_look = _Timed(base.published, shared.clock), base.second_look
        self._published_cost = _PUBLISHED_COST if base.glance and tier is not Tier.BASE else 1
        self._waited_for, self._thresholds = MemoryCache(self._published, 1), LiveThresholds(classes)
        self.stand_in = StandIn(base, shared, classes, as_published=tier is Tier.BASE)
        self.keeps_pace = False
        self.age = 0.0
        """The seconds for which the next frame has waited already."""
        self.compared_until = 0.0
        """Until this time the base looks when it can, even if it isn't needed."""
        self.last_frame: Frame | None = None
        self.is_standing_in = False
        """Whether the latest frame needed the stand-in."""
        self._last_answer: tuple[Frame, Prediction] | None = None
        self._background: np.ndarray | None = None
        self._frame_seconds = 0.1

    @property
    def answering_tier(self) -> Tier:
        """A base that can't keep pace can't be fused, so `fast` then stands in for `best`."""
        return Tier.FAST if self._tier is Tier.BEST and not self.keeps_pace else self._tier

    def start_frame(self, frame: Frame) -> Tier:
        last, self.last_frame = self.last_frame, frame
        if last and last.segment == frame.segment and frame.index > last.index:
            step = (frame.time - last.time) / (frame.index - last.index)
            self._frame_seconds += SMOOTHING * (max(step, 1e-3) - self._frame_seconds)
        self.keeps_pace = not self._shared.is_looking and self._is_quick_enough(self._published.timing.seconds)
        might_keep_pace = self._is_quick_enough(self._published_cost * self._shared.timing.seconds)
        if self._needs_timing(self._published.timing) and might_keep_pace:
            published = self._published
            self._shared.start(lambda: published.detector.detect(frame), True, SHORT_REST, published.timing.note)
        return self.answering_tier

    def fall_behind(self) -> Tier:
        self.keeps_pace = False
        return self.answering_tier

    def run(self, inference: Inference) -> Prediction:
        """While the base keeps pace, it may raise `DetectorTimeout`. Call `fall_behind` then, and try again."""
        was_standing_in, self._background = self.is_standing_in, inference.background
        self.is_standing_in = not self.keeps_pace and (inference.needs_base or inference.is_slow)
        if not self.is_standing_in:
            prediction = inference.run(Base(self._waited_for, self._second_look))
            return self._with_live_thresholds(inference, prediction) if inference.version is None else prediction
        if self._last_answer and not was_standing_in:
            self.stand_in.take_over(*self._last_answer)
        generic = self.stand_in.predict(inference, self._frame_seconds, self.age)
        policies = self._policies_beside(generic, inference)
        if inference.is_slow or not any(policy.share for policy in policies):
            return generic
        mixed = replace(inference, policies=policies).run(Base(_Answered(generic.found), _Answered(generic.found)))
        is_fresh = all(policy.share == 1 for policy in policies)
        return mixed if is_fresh else replace(mixed, looked_at=generic.looked_at, window=generic.window)

    def end_frame(self, frame: Frame, prediction: Prediction) -> None:
        """Starts a look to show the base, to time it, or to check the scout."""
        self._last_answer = frame, prediction
        self.stand_in.collect()
        is_compared = frame.time < self.compared_until
        if self.keeps_pace:
            with suppress(DetectorTimeout):
                self.stand_in.base_look = (frame, self._waited_for.detect(frame)) if is_compared else None
            return
        is_wanted = is_compared or self._needs_timing(self._shared.timing)
        shot = Shot(frame, self._background, self._frame_seconds)
        self.stand_in.look_aside(shot, is_wanted, len(prediction.found) > 0)

    def _policies_beside(self, generic: Prediction, inference: Inference) -> tuple[ClassPolicy, ...]:
        """The gate judged a base that sees every frame. The worse it is followed, the more a specialist counts."""
        f1 = self.stand_in.base_f1 if generic.model == "base" else 1
        # The stand-in's scores are calibrated already.
        helping = next((policy for below, policy in _HELPING if f1 < below), ClassPolicy())
        policies = []
        for policy, helps in zip_longest(inference.policies, inference.helps_base):
            policies.append(policy if policy.share else helping if helps else ClassPolicy())
        return tuple(policies)

    def _with_live_thresholds(self, inference: Inference, prediction: Prediction) -> Prediction:
        if self._tier is Tier.BASE:
            return prediction
        look = Look.of(prediction.found, inference.frame, inference.background)
        self._thresholds.observe(look)
        return replace(prediction, found=self._thresholds.apply(look))

    def _needs_timing(self, timing: Timing) -> bool:
        would_be_used = self._tier is Tier.BEST or self.is_standing_in
        return would_be_used and not self.keeps_pace and timing.is_due(self._timing_share)

    def _is_quick_enough(self, seconds: float) -> bool:
        return seconds * self._shared.turns.cameras < _BUSY_SHARE * self._frame_seconds
