"""Answering cameras at their own pace, with one base that may be far too slow to see every frame."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace

import numpy as np

from sightloop.adapter.keyframes import Keyframe, KeyframePicker
from sightloop.adapter.serving import Answer, Job, Server
from sightloop.adapter.tracker import LONGEST_GAP, Tracker
from sightloop.boxes import areas, rescale
from sightloop.models.base import Base
from sightloop.models.detector import Detector
from sightloop.models.remembered import Remembered
from sightloop.tiers import Tier
from sightloop.types import Detections, Frame

UNANSWERED = Answer(Detections.of(), "none")
"""The base should serve but has not looked lately, which is not the same as its finding nothing."""
_BUSY_SHARE = 0.4
"""The base keeps pace if looking at every frame would take less than this share of the time."""


_Look = tuple[Answer, Detections | None]
"""What to carry, and for a keyframe what the base found."""


class Carried:
    """Stands in for the base, or a version as slow, between its looks, moving its last boxes along their tracks."""

    def __init__(self) -> None:
        self._tracker = Tracker(patience=1)
        self._stream: object = None
        self._time = 0.0

    def covers(self, frame: Frame) -> bool:
        return (frame.take, frame.size) == self._stream and frame.time - self._time <= LONGEST_GAP

    def correct(self, frame: Frame, found: Detections) -> None:
        if (frame.take, frame.size) != self._stream:
            self._tracker.reset()
            self._stream = frame.take, frame.size
        self._time = frame.time
        self._tracker.update(found.above(0.1), frame.time)

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        if not self.covers(frame):
            return Detections.of()
        found = self._tracker.predict(frame.time)
        found = replace(found, boxes=rescale(found.boxes, frame.size, frame.size))
        return found[areas(found.boxes) > 0]


class _Timed:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self.seconds = np.inf

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        start = time.perf_counter()
        found = self._detector.detect(frame)
        seconds = time.perf_counter() - start
        # The first look includes compiling, so a quicker one is believed at once.
        self.seconds = min(seconds, 0.8 * self.seconds + 0.2 * seconds)
        return found


@dataclass
class Channel:
    """One camera's state."""

    server: Server
    picker: KeyframePicker
    carried: Carried = field(default_factory=Carried)
    looked: Answer = UNANSWERED
    """What is being carried."""
    last: Frame | None = None
    frame_seconds: float = 1.0
    asked_at: float = -np.inf
    """When it last had the base."""
    waiting: bool = False


class Dispatcher:
    """With an `executor`, the base works on that, and no answer waits for it unless it is quick enough to keep pace.

    Without one, keyframes are waited for, so they depend on the video alone.
    """

    def __init__(
        self,
        base: Base,
        channels: Mapping[int, Channel],
        tier: Tier,
        on_keyframe: Callable[[int, Keyframe], object],
        executor: Executor | None,
    ) -> None:
        self._published, self._second_look = _Timed(base.published), base.second_look
        self._channels, self._tier = channels, tier
        self._on_keyframe, self._executor = on_keyframe, executor
        self._pending: tuple[int, Frame, Frame | None, Future[_Look]] | None = None

    def answer(self, camera: int, frame: Frame) -> Answer:
        channel = self._channels[camera]
        if channel.last and channel.last.take == frame.take and frame.index > channel.last.index:
            step = (frame.time - channel.last.time) / (frame.index - channel.last.index)
            channel.frame_seconds += 0.2 * (max(step, 1e-3) - channel.frame_seconds)
        channel.last = frame
        self.collect()
        if self._executor and not self._pending and self._keeps_pace():
            return self._answer_in_full(camera, frame)

        free = not self._pending and self._has_turn(channel)
        picked, between = channel.picker.pick(frame, free)
        if picked and not self._executor:
            self._deliver(camera, frame, between, self._look(frame, True, None))
        tier = Tier.FAST if self._tier is Tier.BEST else self._tier
        slow: Job | None = None

        def put_off(job: Job) -> Answer:
            nonlocal slow
            slow = job
            return replace(channel.looked, found=channel.carried.detect(frame))

        answer = channel.server.answer(frame, tier, Base(channel.carried, channel.carried), put_off)
        if self._executor and free and (picked or slow or answer.model in ("base", "fused")):
            self._pending = camera, frame, between, self._executor.submit(self._look, frame, picked, slow)
            channel.asked_at = time.monotonic()
        channel.waiting = not free
        return UNANSWERED if (slow or answer.model == "base") and not channel.carried.covers(frame) else answer

    def is_looking_at(self, camera: int) -> bool:
        return self._pending is not None and self._pending[0] == camera

    def collect(self) -> None:
        """Take up the base's result, if it has one."""
        if self._pending and self._pending[-1].done():
            (camera, frame, between, future), self._pending = self._pending, None
            self._deliver(camera, frame, between, future.result())

    def _answer_in_full(self, camera: int, frame: Frame) -> Answer:
        channel = self._channels[camera]
        base = Base(Remembered(self._published, 1), self._second_look)
        answer = channel.server.answer(frame, self._tier, base)
        picked, between = channel.picker.pick(frame)
        if picked:
            found = base.published.detect(frame)
            self._deliver(camera, frame, between, (Answer(found, "base"), found))
        return answer

    def _look(self, frame: Frame, picked: bool, slow: Job | None) -> _Look:
        base = Base(Remembered(self._published, 1), self._second_look)
        answer = slow.do(base) if slow else Answer(base.published.detect(frame), "base")
        return answer, base.published.detect(frame) if picked else None

    def _deliver(self, camera: int, frame: Frame, between: Frame | None, look: _Look) -> None:
        channel = self._channels[camera]
        channel.looked, found = look
        channel.carried.correct(frame, channel.looked.found)
        if found is not None:
            self._on_keyframe(camera, Keyframe(frame, found, between))

    def _keeps_pace(self) -> bool:
        return self._published.seconds * sum(1 / each.frame_seconds for each in self._channels.values()) < _BUSY_SHARE

    def _has_turn(self, channel: Channel) -> bool:
        """A camera yields to one that has waited longer, unless that one has gone quiet."""
        now = channel.last.time if channel.last else 0
        return not any(
            other.waiting and other.asked_at < channel.asked_at and other.last and now - other.last.time < 2
            for other in self._channels.values()
        )
