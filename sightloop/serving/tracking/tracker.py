"""Linking each frame's boxes to one camera's tracks, by place, size, class and colour."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from sightloop.core.types import Box, Detections, Frame
from sightloop.serving.inference import Prediction
from sightloop.serving.tracking.appearance import colours
from sightloop.serving.tracking.track import Track, share_inside

_WEAK = 0.4
"""Of the threshold. A box that scores this much may continue a track, but can't begin one."""
_SIZE_SPREAD, _COLOUR_SPREAD, _NEAR = 0.35, 0.25, 0.14
_OTHER_CLASS, _UNSEEN, _UNPROVEN, _WEAK_BOX = 3.0, 0.5, 3.0, 3.0
"""What each of these adds to the cost of a link."""
_MOST_COLOUR_COST, _WORST_COST = 5.0, 11.0
"""The light may change, so colour alone never breaks a link."""
_COLOUR_WEIGHT = 0.15
_JITTER = 0.004
"""Of the picture. However small a box is, a detector places it no better than this."""
_SAME_PLACE = 0.02
_PART = 0.75
"""A box with this share of itself inside another track's may be a part of that object, or the same once more."""
_RESTING_SECONDS = 1.0
"""For which an object must have stood, to keep its track through a break in the stream."""


@dataclass(frozen=True)
class Step:
    """What one frame did to the tracks."""

    reported: Detections
    """Those of its boxes that reach the threshold."""
    tracks: list[Track]
    """Of each of those."""
    seen: list[Track]
    """Those, and the ones that only a weak box continued."""
    started: list[Track]
    gone: list[Track]
    """Whether they had started or not."""


class Tracker:
    def __init__(self, threshold: float, first_id: int = 1) -> None:
        self._threshold, self._ids = threshold, itertools.count(first_id)
        self.tracks: list[Track] = []
        self.now = 0.0
        """Seconds of video so far. Breaks in the stream don't count."""
        self._stream: object = None
        self._stream_time = 0.0
        self._looked_at: float | None = None

    def update(self, frame: Frame, prediction: Prediction) -> Step:
        gone = self._advance(frame)
        found = prediction.found.above(_WEAK * self._threshold)
        is_strong, looks = found.scores >= self._threshold, colours(frame, found.boxes)
        boxes: list[Box] = list(map(tuple, found.boxes.tolist()))
        for track in self.tracks:
            track.misses += 1

        by_box = self._link(found, looks, is_strong, _JITTER * max(frame.size))
        for position, track in by_box.items():
            track.follow(boxes[position], self.now)
        tracks, classes, scores = [], found.classes.tolist(), found.scores.tolist()
        for position in np.flatnonzero(is_strong).tolist():
            if position in by_box:
                by_box[position].colours += _COLOUR_WEIGHT * (looks[position] - by_box[position].colours)
            else:
                by_box[position] = Track(next(self._ids), boxes[position], looks[position], self.now)
                self.tracks.append(by_box[position])
            by_box[position].vote(classes[position], scores[position])
            tracks.append(by_box[position])

        started = self._start_proven(tracks, prediction)
        for track in self.tracks:
            if track.is_stationary:
                track.watch_place(frame, self.now)
        gone += self._remove([track for track in self.tracks if track.is_gone(frame, self.now)])
        return Step(found[is_strong], tracks, list(by_box.values()), started, gone)

    def interrupt(self) -> list[Track]:
        """At a break in the stream. It ends the tracks of all that were moving, and returns them."""
        return self._remove([track for track in self.tracks if track.standing_seconds < _RESTING_SECONDS])

    def end(self) -> list[Track]:
        return self._remove(list(self.tracks))

    def _advance(self, frame: Frame) -> list[Track]:
        before, self._stream = self._stream, (frame.segment, frame.size)
        step, self._stream_time = frame.shown_at - self._stream_time, frame.shown_at
        if before == self._stream:
            self.now += max(step, 0)
            return []
        return self.interrupt() if isinstance(before, tuple) and before[1] == frame.size else self.end()

    def _link(self, found: Detections, looks: np.ndarray, is_strong: np.ndarray, jitter: float) -> dict[int, Track]:
        """By the position of each box that continues one."""
        if not self.tracks or not found:
            return {}
        now, rows = self.now, []
        for track in self.tracks:
            doubt = _UNSEEN * (track.misses > 1) + _UNPROVEN * (not track.has_started)
            weak_cost = _WEAK_BOX if track.takes_weak_boxes(now) else _WORST_COST
            place = *track.expected(now), *track.centre, *track.log_sides, track.size
            rows.append((*place, track.class_id, doubt, weak_cost))
        columns = np.array(rows).T[..., None]
        x, y, spread, last_x, last_y, log_width, log_height, size, class_id, doubt, weak_cost = columns
        spread = spread + jitter
        left, top, right, bottom = found.boxes.T
        found_x, found_y = (left + right) / 2, (top + bottom) / 2

        cost = ((found_x - x) ** 2 + (found_y - y) ** 2) / spread**2 + 2 * np.log(spread / (_NEAR * size + jitter))
        # Some recorders repeat each picture many times, and then it is exactly where it was.
        cost[np.hypot(found_x - last_x, found_y - last_y) < _SAME_PLACE * size] = 0
        widths, heights = np.log(np.maximum(right - left, 1)), np.log(np.maximum(bottom - top, 1))
        cost += ((widths - log_width) ** 2 + (heights - log_height) ** 2) / _SIZE_SPREAD**2
        differences = np.array([track.colours for track in self.tracks])[:, None] - looks
        cost += np.minimum((differences**2).sum(axis=2) / _COLOUR_SPREAD**2, _MOST_COLOUR_COST)
        cost += doubt + _OTHER_CLASS * (found.classes != class_id) + weak_cost * ~is_strong

        links = zip(*(each.tolist() for each in linear_sum_assignment(np.minimum(cost, _WORST_COST))), strict=True)
        return {column: self.tracks[row] for row, column in links if cost[row, column] < _WORST_COST}

    def _start_proven(self, tracks: list[Track], prediction: Prediction) -> list[Track]:
        """Boxes that are only followed from an earlier look prove nothing."""
        is_new_look = prediction.looked_at is None or prediction.looked_at != self._looked_at
        self._looked_at, started = prediction.looked_at, []
        for track in tracks:
            if track.has_started or not is_new_look:
                continue
            was_in_view = prediction.window is None or share_inside(track.box, prediction.window) > _PART
            if was_in_view and not any(_is_part(track, other) for other in tracks if other.has_started):
                track.count_look(self.now)
            if track.is_proven:
                track.has_started = True
                started.append(track)
        return started

    def _remove(self, tracks: list[Track]) -> list[Track]:
        if tracks:
            self.tracks = [track for track in self.tracks if track not in tracks]
        return tracks


def _is_part(track: Track, other: Track) -> bool:
    """Of another class, it must be the same box. A person may stand in front of a bus."""
    is_inside = share_inside(track.box, other.box) > _PART
    return is_inside and (track.class_id == other.class_id or share_inside(other.box, track.box) > _PART)
