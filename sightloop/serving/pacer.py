"""Answering one live camera at its own pace, with a base that may be far too slow to see every frame."""

import time
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sightloop.core.tiers import Tier
from sightloop.core.types import Detections, Frame
from sightloop.models.bases.base import Base
from sightloop.models.bases.cache import MemoryCache
from sightloop.models.detector import Detector, DetectorTimeout
from sightloop.serving.base_lock import BaseLock
from sightloop.serving.following import BoxFollower
from sightloop.serving.predictor import Answer, Job, Server

UNANSWERED = Answer(Detections.of(), "none")
"""The base should serve but has not looked lately, which is not the same as its finding nothing."""
_BUSY_SHARE = 0.4
"""The base keeps pace if looking at every frame of every camera would take less than this share of the time."""
CPU_TIMING_SHARE, GPU_TIMING_SHARE = 0.002, 0.05
"""Of the time, for looks that only time the base. On a CPU they are taken from learning."""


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
        self.seconds = min(seconds, 0.8 * before + 0.2 * seconds)
        if before < np.inf:
            self._fresh_until = start + self.seconds / self._timing_share
        return found


@dataclass(frozen=True, eq=False)
class _Pending:
    frame: Frame
    look: Future[Answer]


class Dispatcher:
    """The base works on the `executor`, and no answer waits for it unless it is quick enough to keep pace.

    One that isn't serves with its quick look, which is fresher and leaves more of the machine to learning.
    """

    def __init__(
        self,
        base: Base,
        server: Server,
        tier: Tier,
        executor: Executor,
        lock: BaseLock,
        timing_share: float = CPU_TIMING_SHARE,
    ) -> None:
        self.server, self._tier, self._executor, self._lock = server, tier, executor, lock
        self._published, self._second_look = _Timed(base.published, timing_share), base.second_look
        self._quick = self._published if tier is Tier.BASE else _Timed(base.quick_look, timing_share)
        self._paced_tier = Tier.FAST if tier is Tier.BEST else tier
        self.answering_tier: Tier = self._paced_tier
        """That of the latest answer. A base that can't keep pace can't be fused, so `fast` stands in for `best`."""
        self.compared_until = 0.0
        """Until this time the base looks when it can, even if it isn't needed."""
        self.base_look: tuple[Frame, Detections] | None = None
        """The latest, for that comparison."""
        self.last: Frame | None = None
        self._frame_seconds = 1.0
        self._follower, self._looked = BoxFollower(), UNANSWERED
        self._pending: _Pending | None = None

    def answer(self, frame: Frame) -> Answer:
        if self.last and self.last.segment == frame.segment and frame.index > self.last.index:
            step = (frame.time - self.last.time) / (frame.index - self.last.index)
            self._frame_seconds += 0.2 * (max(step, 1e-3) - self._frame_seconds)
        self.last = frame
        self.collect(frame.time)
        if not self._pending and self._keeps_pace(self._published):
            with suppress(DetectorTimeout):
                return self._answer_in_full(frame)

        slow: Job | None = None

        def put_off(job: Job) -> Answer:
            nonlocal slow
            slow = job
            return replace(self._looked, found=self._follower.detect(frame))

        self.answering_tier = self._paced_tier
        answer = self.server.answer(frame, self._paced_tier, Base(self._follower, self._follower), put_off)
        # The published look is tried only if the quick one shows that it might keep pace.
        look = self._published if self._keeps_pace(self._quick) and self._published.is_stale else self._quick
        to_show_or_time = frame.time < self.compared_until or (self._tier is Tier.BEST and look.is_stale)
        needed = slow or answer.model in ("base", "fused")
        if (needed or to_show_or_time) and not self._pending and self._lock.claim(frame.time):
            self._pending = _Pending(frame, self._executor.submit(self._look, frame, look, slow, to_show_or_time))
        return UNANSWERED if (slow or answer.model == "base") and not self._follower.covers(frame) else answer

    def collect(self, now: float) -> None:
        """Take up the base's result, if it has one. Call it even while no frames come."""
        if (pending := self._pending) and pending.look.done():
            self._pending = None
            self._lock.finish(now, now - pending.frame.time)
            with suppress(DetectorTimeout):
                self._looked = pending.look.result()
                self._follower.correct(pending.frame, self._looked.found)

    def _keeps_pace(self, look: _Timed) -> bool:
        return look.seconds * self._lock.cameras < _BUSY_SHARE * self._frame_seconds

    def _answer_in_full(self, frame: Frame) -> Answer:
        base = Base(MemoryCache(self._published, 1), self._second_look)
        answer = self.server.answer(frame, self._tier, base)
        self.answering_tier = self._tier
        if answer.model == "base":  # Should the base fall behind, these boxes are carried until its next look.
            self._looked = answer
            self._follower.correct(frame, answer.found)
        if frame.time < self.compared_until:
            self.base_look = frame, base.published.detect(frame)
        return answer

    def _look(self, frame: Frame, look: Detector, slow: Job | None, to_show_or_time: bool) -> Answer:
        if slow and not to_show_or_time:
            return slow.do(Base(self._published, self._second_look))
        found = look.detect(frame)
        self.base_look = frame, found
        return slow.do(Base(self._published, self._second_look)) if slow else Answer(found, "base")
