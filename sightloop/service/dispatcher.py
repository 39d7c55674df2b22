"""Answering one live camera at its own pace, with a base that may be far too slow to see every frame."""

import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sightloop.adapter.keyframes import Keyframe, KeyframePicker
from sightloop.adapter.serving import Answer, Job, Server
from sightloop.models.base import Base
from sightloop.models.detector import Detector
from sightloop.models.remembered import Remembered
from sightloop.service.carried import Carried
from sightloop.service.looks import NoLook
from sightloop.service.turns import Turns
from sightloop.tiers import Tier
from sightloop.types import Detections, Frame

UNANSWERED = Answer(Detections.of(), "none")
"""The base should serve but has not looked lately, which is not the same as its finding nothing."""
_BUSY_SHARE = 0.4
"""The base keeps pace if looking at every frame of every camera would take less than this share of the time."""


class _Timed:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self.seconds = np.inf
        self.latest: tuple[Frame, Detections] | None = None

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        start, before, self.seconds = time.perf_counter(), self.seconds, np.inf
        self.latest = frame, self._detector.detect(frame)
        seconds = time.perf_counter() - start
        # The first look includes compiling, so a quicker one is believed at once.
        self.seconds = min(seconds, 0.8 * before + 0.2 * seconds)
        return self.latest[1]


@dataclass(frozen=True, eq=False)
class _Pending:
    frame: Frame
    picked: bool
    between: Frame | None
    look: Future[tuple[Answer, Detections | None]]
    """What to carry, and for a keyframe what the base found."""


class Dispatcher:
    """The base works on the `executor`, and no answer waits for it unless it is quick enough to keep pace."""

    def __init__(
        self,
        base: Base,
        server: Server,
        picker: KeyframePicker,
        tier: Tier,
        on_keyframe: Callable[[Keyframe], object],
        executor: Executor,
        turns: Turns,
    ) -> None:
        self.server, self.published, self._second_look = server, _Timed(base.published), base.second_look
        self._picker, self._tier, self._on_keyframe = picker, tier, on_keyframe
        self._executor, self._turns = executor, turns
        self.learning = True
        self.spared: set[int] = set()
        """The takes that are held out."""
        self.compared_until = 0.0
        """Until this time the base looks when it can, even if it isn't needed."""
        self.last: Frame | None = None
        self._frame_seconds = 1.0
        self._carried, self._looked = Carried(), UNANSWERED
        self._pending: _Pending | None = None

    @property
    def is_looking(self) -> bool:
        return self._pending is not None

    def answer(self, frame: Frame) -> Answer:
        if self.last and self.last.take == frame.take and frame.index > self.last.index:
            step = (frame.time - self.last.time) / (frame.index - self.last.index)
            self._frame_seconds += 0.2 * (max(step, 1e-3) - self._frame_seconds)
        self.last = frame
        self.collect(frame.time)
        if not self._pending and self.published.seconds * self._turns.cameras < _BUSY_SHARE * self._frame_seconds:
            with suppress(NoLook):
                return self._answer_in_full(frame)

        slow: Job | None = None

        def put_off(job: Job) -> Answer:
            nonlocal slow
            slow = job
            return replace(self._looked, found=self._carried.detect(frame))

        tier = Tier.FAST if self._tier is Tier.BEST else self._tier
        answer = self.server.answer(frame, tier, Base(self._carried, self._carried), put_off)
        picked, between = self._pick(frame, lambda: not self._pending and self._turns.claim_keyframe(frame.time))
        wanted = slow or answer.model in ("base", "fused") or frame.time < self.compared_until
        if picked or (wanted and not self._pending and self._turns.claim_look(frame.time)):
            self._pending = _Pending(frame, picked, between, self._executor.submit(self._look, frame, picked, slow))
        return UNANSWERED if (slow or answer.model == "base") and not self._carried.covers(frame) else answer

    def collect(self, now: float) -> None:
        """Take up the base's result, if it has one. Call it even while no frames come."""
        if (pending := self._pending) and pending.look.done():
            self._pending = None
            self._turns.finish(now, now - pending.frame.time, pending.picked)
            with suppress(NoLook):
                self._deliver(pending.frame, pending.between, *pending.look.result())
        if not self._pending:
            self._turns.idle(now)

    def _pick(self, frame: Frame, claim: Callable[[], bool]) -> tuple[bool, Frame | None]:
        return self._picker.pick(frame, claim) if self.learning and frame.take not in self.spared else (False, None)

    def _answer_in_full(self, frame: Frame) -> Answer:
        base = Base(Remembered(self.published, 1), self._second_look)
        answer = self.server.answer(frame, self._tier, base)
        picked, between = self._pick(frame, lambda: True)
        if picked or frame.time < self.compared_until:
            found = base.published.detect(frame)
            self._deliver(frame, between, Answer(found, "base"), found if picked else None)
        return answer

    def _look(self, frame: Frame, picked: bool, slow: Job | None) -> tuple[Answer, Detections | None]:
        base = Base(Remembered(self.published, 1), self._second_look)
        answer = slow.do(base) if slow else Answer(base.published.detect(frame), "base")
        found = base.published.detect(frame) if picked or frame.time < self.compared_until else None
        return answer, found if picked else None

    def _deliver(self, frame: Frame, between: Frame | None, looked: Answer, found: Detections | None) -> None:
        self._looked = looked
        self._carried.correct(frame, looked.found)
        if found is not None:
            self._on_keyframe(Keyframe(frame, found, between))
