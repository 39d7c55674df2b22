"""One object: where it is going, whether it stands, and how sure it is to be real. Times are the tracker's seconds."""

import math
from collections import defaultdict

import numpy as np

from sightloop.core.corrections import appearance_in
from sightloop.core.types import Box, Frame

_LEAST_STEP = 0.03
"""Of its size. A box that has moved less may be on a picture that is only repeated, and says nothing of speed."""
_REST_SECONDS = 1.0
"""For which a box must stay for that to count as a speed of 0, or as a fresh sighting."""
_VELOCITY_SECONDS = 0.5
"""Over about which velocity is averaged."""
_PLACE_SPREAD, _DRIFT, _TURNING, _UNKNOWN_SPEED, _WIDEST = 0.2, 0.15, 0.3, 5.0, 1.2
"""How far from its expected place it may be found, in its own sizes: at once; more each second, and for each size that
it has gone; more each second while its speed is unknown; and at most."""
_INSIDE_PLACE = 0.7
"""The share of a box that must lie where the object came to rest, for it to be there still. A part may be hidden."""
STATIONARY_SECONDS = 5.0
_PATIENCE, _LEAVING_PATIENCE = 3.0, 0.6
"""Seconds for which it may go unseen, and the same if it was going out of the picture."""
_HIDDEN_PATIENCE, _MISSED_PATIENCE = 30.0, 3600.0
"""The most for one that stands: whatever its place looks like, and while that looks as it did."""
_WEAK_PATIENCE = 10.0
_SAME_PATTERN = 0.8
_FEWEST_LOOKS, _SHORTEST_SPAN = 3, 0.4


class Track:
    def __init__(self, id: int, box: Box, colours: np.ndarray, now: float) -> None:
        self.id, self.colours = id, colours
        self.class_id = 0
        self.has_started = False
        self.born_at = self.seen_at = self._sure_at = now
        self.misses = 0
        """Frames since it was last seen."""
        self._take_box(box)
        self._votes = defaultdict[int, float](float)
        self._velocity: tuple[float, float] | None = None
        self._moved_from, self._moved_at = self.centre, now
        self._place, self._rested_at, self._left_at = box, now, math.inf
        self._pattern: np.ndarray | None = None
        self._pattern_at = self._unchanged_at = now
        self._looks, self._first_look_at, self._last_look_at = 0, now, -math.inf
        self._is_repeat = False

    @property
    def standing_seconds(self) -> float:
        return self.seen_at - self._rested_at

    @property
    def is_stationary(self) -> bool:
        return self.standing_seconds >= STATIONARY_SECONDS

    @property
    def is_proven(self) -> bool:
        """By three looks, or by two that lie well apart."""
        span = self._last_look_at - self._first_look_at
        return span >= _REST_SECONDS or (self._looks >= _FEWEST_LOOKS and span >= _SHORTEST_SPAN)

    def expected(self, now: float) -> tuple[float, float, float]:
        """Its centre, and the spread around that in pixels."""
        (x, y), seconds = self._moved_from, now - self._moved_at
        if self.is_stationary:
            return *self.centre, 1.5 * _PLACE_SPREAD * self.size
        if self._velocity is None:
            return x, y, min(_PLACE_SPREAD + _UNKNOWN_SPEED * seconds, _WIDEST) * self.size
        across, down = self._velocity[0] * seconds, self._velocity[1] * seconds
        spread = (_PLACE_SPREAD + _DRIFT * seconds) * self.size + _TURNING * math.hypot(across, down)
        return x + across, y + down, min(spread, _WIDEST * self.size)

    def follow(self, box: Box, now: float) -> None:
        self._is_repeat = box == self.box
        self._take_box(box)
        self.seen_at, self.misses = now, 0
        self._note_movement(now)
        self._note_rest(now)

    def takes_weak_boxes(self, now: float) -> bool:
        """Not for ever, since a bin or a bush may always get one."""
        return now - self._sure_at < max(_WEAK_PATIENCE, min(self._sure_at - self._rested_at, _MISSED_PATIENCE))

    def vote(self, class_id: int, score: float) -> None:
        """For a box that reaches the threshold."""
        self._sure_at = self.seen_at
        self._votes[class_id] += score
        if class_id != self.class_id and self._votes[class_id] > self._votes[self.class_id]:
            self.class_id = class_id

    def count_look(self, now: float) -> None:
        """A detector has found it afresh."""
        if self._is_repeat and now - self._last_look_at < _REST_SECONDS:
            return
        if not self._looks:
            self._first_look_at = now
        self._looks, self._last_look_at = self._looks + 1, now

    def watch_place(self, frame: Frame, now: float) -> None:
        """For one that stands: learns what its place looks like while it is seen, and checks that while it isn't."""
        if now - self._pattern_at < _REST_SECONDS:
            return
        pattern = appearance_in(frame.image, np.divide(self._place, frame.size * 2))
        self._pattern_at = now
        if not self.misses and self._left_at == math.inf:
            self._pattern = pattern
        elif self._pattern is not None and pattern @ self._pattern > _SAME_PATTERN:
            self._unchanged_at = now

    def is_gone(self, frame: Frame, now: float) -> bool:
        if self.misses < 2:
            return False
        unseen = now - self.seen_at
        if self.is_stationary:
            is_hidden_long = now - max(self.seen_at, self._unchanged_at) > min(self.standing_seconds, _HIDDEN_PATIENCE)
            return is_hidden_long or unseen > min(self.standing_seconds, _MISSED_PATIENCE)
        return unseen > (_LEAVING_PATIENCE if self._is_leaving(frame) else _PATIENCE)

    def _take_box(self, box: Box) -> None:
        left, top, right, bottom = self.box = box
        self.centre = (left + right) / 2, (top + bottom) / 2
        width, height = max(right - left, 1), max(bottom - top, 1)
        self.size, self.log_sides = math.sqrt(width * height), (math.log(width), math.log(height))

    def _note_movement(self, now: float) -> None:
        across, down = self.centre[0] - self._moved_from[0], self.centre[1] - self._moved_from[1]
        seconds = now - self._moved_at
        if seconds <= 0 or (math.hypot(across, down) < _LEAST_STEP * self.size and seconds < _REST_SECONDS):
            return
        old_across, old_down = self._velocity or (0, 0)
        # A young track's velocity is its mean so far.
        weight = max(1 - math.exp(-seconds / _VELOCITY_SECONDS), seconds / (now - self.born_at))
        self._velocity = (
            old_across + weight * (across / seconds - old_across),
            old_down + weight * (down / seconds - old_down),
        )
        self._moved_from, self._moved_at = self.centre, now

    def _note_rest(self, now: float) -> None:
        """One odd box doesn't end a long rest."""
        if share_inside(self.box, self._place) >= _INSIDE_PLACE:
            self._left_at = math.inf
        elif not self.is_stationary or now - self._left_at >= _REST_SECONDS:
            self._place, self._rested_at, self._left_at, self._pattern = self.box, now, math.inf, None
        else:
            self._left_at = min(self._left_at, now)

    def _is_leaving(self, frame: Frame) -> bool:
        (left, top, right, bottom), (across, down) = self.box, self._velocity or (0, 0)
        across, down, (width, height) = across * _LEAVING_PATIENCE, down * _LEAVING_PATIENCE, frame.size
        x, y = self.centre
        is_at_edge = min(left, top, width - right, height - bottom) < self.size / 2
        return is_at_edge and not (0 < x + across < width and 0 < y + down < height)


def share_inside(box: Box, other: Box) -> float:
    """Of the first."""
    width, height = min(box[2], other[2]) - max(box[0], other[0]), min(box[3], other[3]) - max(box[1], other[1])
    return width * height / ((box[2] - box[0]) * (box[3] - box[1])) if width > 0 and height > 0 else 0.0
