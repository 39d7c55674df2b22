"""Moving boxes along with the picture between a slow detector's looks, and bringing a late answer up to date."""

from collections import deque
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sightloop.core.boxes import areas, rescale
from sightloop.core.pictures import resize, resized_within, size_of
from sightloop.core.types import LONGEST_GAP, Detections, Frame
from sightloop.models.fusion import match
from sightloop.serving import flow

_SIDE = 384
_WEAKEST = 0.2
_MOST_BOXES = 100
_CATCH_UP_STEP, _MOST_STEPS = 0.09, 32
"""The least seconds between the pictures through which a late answer is carried, and how many are kept."""
_SAME_OBJECT = 0.3
_LEAST_INSIDE = 0.3
"""The share of a box that must still be in the picture."""


@dataclass(frozen=True, eq=False)
class Moment:
    """One frame, and what was being followed in it."""

    time: float
    grey: np.ndarray
    found: Detections
    velocities: np.ndarray
    """(n, 2), in the source's pixels a second."""


class BoxFollower:
    """For one camera. Give it each frame in order, for as long as its boxes are wanted."""

    def __init__(self) -> None:
        self._stream: tuple[int, tuple[int, int]] = (0, (0, 0))
        self._earlier: deque[Moment] = deque(maxlen=_MOST_STEPS)
        self.now: Moment | None = None

    @property
    def found(self) -> Detections:
        """In the latest frame."""
        assert self.now
        found, (_, size) = self.now.found, self._stream
        inside = rescale(found.boxes, size, size)
        return replace(found, boxes=inside)[areas(inside) > _LEAST_INSIDE * areas(found.boxes)]

    def continues(self, frame: Frame) -> bool:
        is_same_stream = (frame.segment, frame.size) == self._stream
        return self.now is not None and is_same_stream and 0 <= frame.time - self.now.time <= LONGEST_GAP

    def start(self, frame: Frame, found: Detections) -> None:
        self._stream = frame.segment, frame.size
        self._earlier.clear()
        found = _strongest(found)
        self.now = Moment(frame.time, _grey(frame), found, np.zeros((len(found), 2)))

    def advance(self, frame: Frame) -> None:
        """To a frame that `continues`."""
        assert self.now
        if not self._earlier or self.now.time - self._earlier[-1].time >= _CATCH_UP_STEP:
            self._earlier.append(self.now)
        grey = resize(_grey(frame), size_of(self.now.grey))
        self.now = self._carry(self.now, frame.time, grey)

    def correct(self, then: Moment, found: Detections) -> None:
        """Takes up what a look found at an earlier moment, or at this one."""
        assert self.now
        found = _strongest(found)
        new, old = match(found, then.found, _SAME_OBJECT)
        velocities = np.zeros((len(found), 2))
        velocities[new] = then.velocities[old]
        carried = replace(then, found=found, velocities=velocities)
        for later in *self._earlier, self.now:
            if later.time > carried.time:
                carried = self._carry(carried, later.time, later.grey)
        self.now = replace(carried, time=self.now.time, grey=self.now.grey)

    def _carry(self, moment: Moment, time: float, grey: np.ndarray) -> Moment:
        found, seconds = moment.found, max(time - moment.time, 1e-3)
        scale = np.divide(size_of(grey), self._stream[1])
        expected = moment.velocities * seconds * scale
        shifts = flow.shifts(moment.grey, grey, found.boxes * np.tile(scale, 2), expected) / scale
        boxes = (found.boxes + np.tile(shifts, 2)).astype(np.float32)
        # A live camera's frames can arrive in bursts, which say little about speed.
        weight = min(seconds / _CATCH_UP_STEP, 1)
        weights = np.where(moment.velocities.any(axis=1, keepdims=True), weight / 2, min(3 * weight, 1))
        velocities = moment.velocities + weights * (shifts / seconds - moment.velocities)
        return Moment(time, grey, replace(found, boxes=boxes), velocities)


def _grey(frame: Frame) -> np.ndarray:
    return cv2.cvtColor(resized_within(frame, _SIDE), cv2.COLOR_RGB2GRAY)


def _strongest(found: Detections) -> Detections:
    found = found.above(_WEAKEST)
    return found[np.argsort(-found.scores, kind="stable")[:_MOST_BOXES]]
