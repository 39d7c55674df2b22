"""Choosing the frames that the base labels. The choice rests on the video alone, so a replay is repeatable."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from sightloop.adapter import view
from sightloop.types import Detections, Frame

BURST = 32
"""Keyframes come in runs of this many, close enough together to track."""
_DENSE_BURSTS = 8
_EAGER_SECONDS = 60.0
"""Each rest is as long as the bursts have been in all, less this. More of one minute teaches little."""
_LONGEST_REST = 300.0
_STILL_SECONDS = 10.0


@dataclass(frozen=True, eq=False)
class Keyframe:
    frame: Frame
    found: Detections
    """By the base as published."""
    between: Frame | None = None
    """A frame from midway since the keyframe before, for the tracker to fill in."""


class KeyframePicker:
    """Takes all it can from a new camera, then rests longer and longer between bursts. A still scene costs little."""

    def __init__(self, taken: int = 0, every_frame: bool = False) -> None:
        self._taken, self._every_frame = taken, every_frame
        self._last: tuple[Frame, np.ndarray] | None = None
        self._skipped: deque[Frame] = deque(maxlen=8)
        self._burst_seconds = 0.0
        self._rest = 0.0
        self._before: Frame | None = None

    def rests(self, take: int, time: float) -> bool:
        """Whether a frame would be passed over unseen. It needn't then be given to `pick`."""
        return self._before is not None and self._before.take == take and time - self._before.time < self._rest

    def pick(self, frame: Frame, claim: Callable[[], bool] = lambda: True) -> tuple[bool, Frame | None]:
        """Says whether a frame is a keyframe and, if so, gives the frame that goes between.

        `claim` is called if it would be one, and says whether the base can be had.
        """
        if self._every_frame:
            return not frame.damaged and claim(), None
        step = frame.time - self._before.time if self._before and self._before.take == frame.take else 0.0
        self._before = frame
        self._rest -= step
        if frame.damaged or self._rest > 0:
            return False, None
        if self._last and self._last[0].take != frame.take:
            self._last = None
            self._skipped.clear()
        if not (self._is_due(frame, step) and claim()):
            self._skipped.append(frame)
            return False, None

        between = self._skipped[len(self._skipped) // 2] if self._skipped and self._last else None
        self._burst_seconds += min(frame.time - self._last[0].time, 1) if self._last else 0
        self._last = frame, view.thumbnail(frame.image)
        self._skipped.clear()
        self._taken += 1
        if self._taken % BURST == 0:
            self._rest = min(self._taken // BURST * self._burst_seconds - _EAGER_SECONDS, _LONGEST_REST)
            self._burst_seconds = 0
        return True, between

    def _is_due(self, frame: Frame, step: float) -> bool:
        if self._last is None:
            return True
        last, thumbnail = self._last
        elapsed = frame.time - last.time
        # Every other frame is plenty, unless that would leave too wide a gap to track across.
        spacing = 0.06 if self._taken < BURST * _DENSE_BURSTS else 0.2
        if elapsed < spacing or (frame.index - last.index < 2 and step < 0.3):
            return False
        difference = cv2.absdiff(view.grey(view.thumbnail(frame.image)), view.grey(thumbnail))
        moved = np.count_nonzero(difference > max(6, 6 * float(np.median(difference[::2, ::2])))) >= 4
        return bool(moved) or elapsed >= _STILL_SECONDS
