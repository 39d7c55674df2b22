"""Boxes for every frame, from detectors that are too slow to see every frame: the base, a scout, a fine-tuned copy."""

from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sightloop.core.types import Detections, Frame
from sightloop.models.bases.base import Base
from sightloop.serving import focus
from sightloop.serving.following import BoxFollower, Moment
from sightloop.serving.inference import Inference, Prediction
from sightloop.serving.live_detector import LONG_REST, LiveDetector, Shot, SizedDetector
from sightloop.serving.live_thresholds import LiveThresholds, Look
from sightloop.serving.results import NO_MODEL
from sightloop.serving.scouting import Scout
from sightloop.serving.shared_detector import SharedDetector

UNANSWERED = Prediction(Detections.of(), NO_MODEL)
_QUICK_COST = 1.9
"""Of the base's quick look at a large frame, in glances."""
_WHOLE_FRAME_SECONDS = 5.0
"""Between looks at the whole frame, while nothing moves or only a part of it does."""
_LONGEST_FOLLOWED = 30.0
"""Seconds. With no look for longer, frames go unanswered. Half way there, even a still camera's look is urgent."""
_LONGEST_SKIP = 0.3
"""Seconds for which frames that are behind may leave their turn to one that could wait for it."""


@dataclass(frozen=True, eq=False)
class _Pending:
    """A look that is under way."""

    shot: Shot
    future: Future[Look | None] | Future[Prediction | None]
    detector: LiveDetector
    moment: Moment | None = None
    """The follower's at that frame, if the look is to correct it."""


class StandIn:
    """For one live camera. A look is waited for if it will be in time, and otherwise its boxes are followed."""

    def __init__(self, base: Base, shared: SharedDetector, classes: int, as_published: bool = False) -> None:
        """`as_published` leaves the base's size and scores alone."""
        self._base = base
        if as_published:
            self._live_base = LiveDetector("base", [SizedDetector(base.published)], shared, None)
        else:
            sizes = [SizedDetector(base.quick_look)]
            if base.glance:
                sizes = [SizedDetector(base.glance), SizedDetector(base.quick_look, _QUICK_COST)]
            self._live_base = LiveDetector("base", sizes, shared, LiveThresholds(classes))
        self.scout: Scout | None = None
        """Assign it from any thread, once it can answer."""
        self.base_look: tuple[Frame, Detections] | None = None
        """The latest at a whole frame."""
        self._follower, self._followed = BoxFollower(), UNANSWERED
        self._pending: list[_Pending] = []
        self._looked_at: Moment | None = None
        self._followed_since = self._whole_frame_at = -np.inf
        self._patience = 0.0

    @property
    def base_f1(self) -> float:
        """How well the boxes that the base delivers agree with its own looks: wholly, if it is waited for."""
        following = self._live_base.following.f1
        return 1 if following is None or self._live_base.shared.timing.seconds <= self._patience else following

    @property
    def trusted_scout(self) -> Scout | None:
        scout = self.scout
        return scout if scout and scout.is_trusted(self.base_f1) else None

    def take_over(self, frame: Frame, prediction: Prediction) -> None:
        """From another model, whose boxes on that frame are followed until a look has ended."""
        self._follower.start(frame, prediction.found)
        self._pending = [replace(each, moment=None) for each in self._pending]
        self._followed = replace(prediction, looked_at=frame.time)
        self._looked_at, self._whole_frame_at = None, -np.inf
        self._followed_since = -np.inf if prediction.model == UNANSWERED.model else frame.time

    def predict(self, inference: Inference, interval: float, age: float) -> Prediction:
        """Calibrated. Frames come every `interval` seconds, and this one has waited for `age` already."""
        frame = inference.frame
        shot = Shot(frame, inference.background, interval)
        self._patience = shot.patience
        deadline = self._live_base.shared.clock() + shot.patience - age
        if self._follower.continues(frame):
            self._follower.advance(frame)
        else:
            self.take_over(frame, UNANSWERED)
        self.collect()
        if not any(each.moment for each in self._pending):
            self._look_if_needed(inference, shot, deadline)
        if frame.time - self._followed_since > _LONGEST_FOLLOWED:
            return UNANSWERED
        return replace(self._followed, found=self._follower.found)

    def look_aside(self, shot: Shot, is_wanted: bool, is_busy: bool) -> None:
        """A look of the base for no frame's sake: if it `is_wanted`, or to check the scout if the scene `is_busy`."""
        if is_wanted or (is_busy and (scout := self.scout) and scout.is_due_a_check(self._live_base)):
            self._start(self._live_base, shot, is_urgent=False)

    def collect(self) -> None:
        """Takes up the looks that have ended."""
        for pending in [each for each in self._pending if each.future.done()]:
            self._pending.remove(pending)
            result = pending.future.result()
            if isinstance(result, Look):
                result = self._take_up(pending, result)
            if result and pending.moment:
                self._correct(pending.shot, pending.moment, result)
        if scout := self.scout:
            scout.collect_check(self._live_base)

    def _look_if_needed(self, inference: Inference, shot: Shot, deadline: float) -> None:
        frame, now = inference.frame, self._follower.now
        assert now
        changed = focus.changed_area(now.grey, self._looked_at.grey, frame.size) if self._looked_at else None
        whole_frame_is_due = not 0 <= frame.time - self._whole_frame_at < _WHOLE_FRAME_SECONDS
        if changed is None and not whole_frame_is_due:
            return
        unchecked_seconds = frame.time - self._followed_since
        is_urgent = changed is not None or not self._looked_at or unchecked_seconds > _LONGEST_FOLLOWED / 2
        if inference.is_slow:
            if future := self._live_base.shared.start(lambda: inference.run(self._base), is_urgent, LONG_REST):
                self._pending.append(_Pending(shot, future, self._live_base, now))
            return

        detector = self.trusted_scout or self._live_base
        if changed is not None and not whole_frame_is_due and detector.thresholds:
            shot = replace(shot, window=focus.window_around(changed, now.found.boxes, frame))
        seconds, seconds_left = detector.seconds_for(shot), deadline - detector.shared.clock()
        if seconds_left < seconds <= self._patience and unchecked_seconds < _LONGEST_SKIP:
            return
        look = self._start(detector, shot, is_urgent, now)
        if look and seconds <= seconds_left:
            with suppress(TimeoutError):
                look.exception(seconds_left)
            self.collect()

    def _start(
        self, detector: LiveDetector, shot: Shot, is_urgent: bool, moment: Moment | None = None
    ) -> Future[Look | None] | None:
        future = detector.start(shot, is_urgent)
        if future:
            self._pending.append(_Pending(shot, future, detector, moment))
            if (scout := self.scout) and detector is self._live_base and scout.is_due_a_check(detector, True):
                scout.start_check(shot, future)
        return future

    def _take_up(self, pending: _Pending, look: Look) -> Prediction:
        detector, shot = pending.detector, pending.shot
        if detector is self._live_base and detector.thresholds:
            detector.thresholds.observe(look)
        found = detector.calibrate(look)
        if shot.window is None and detector is self._live_base:
            self.base_look = shot.frame, found
        if pending.moment and shot.window is not None:
            followed = pending.moment.found
            found = Detections.join([found, followed[~focus.is_within(shot.window, followed.boxes, shot.frame.size)]])
        elif pending.moment and self._followed.model == detector.name:
            detector.following.add(pending.moment.found, found)
        return Prediction(found, detector.name)

    def _correct(self, shot: Shot, moment: Moment, prediction: Prediction) -> None:
        self._follower.correct(moment, prediction.found)
        window = None if shot.window is None else tuple(shot.window.tolist())
        self._followed = replace(prediction, looked_at=moment.time, window=window)
        self._looked_at, self._followed_since = moment, moment.time
        if shot.window is None:
            self._whole_frame_at = moment.time
