"""An online tracker that links boxes by predicted position and size, so they need not overlap."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from sightloop.core.boxes import as_boxes, centres, sides
from sightloop.core.types import LONGEST_GAP, Detections

_WORST_COST = 6.0


@dataclass
class _Track:
    id: int
    class_id: int
    box: np.ndarray
    score: float
    time: float
    velocity: np.ndarray | None = None
    misses: int = 0

    def at(self, time: float) -> np.ndarray:
        return self.box if self.velocity is None else self.box + self.velocity[[0, 1, 0, 1]] * (time - self.time)

    def follow(self, box: np.ndarray, score: float, time: float) -> None:
        measured = (centres(box) - centres(self.box)) / max(time - self.time, 1e-3)
        self.velocity = measured if self.velocity is None else (self.velocity + measured) / 2
        self.box, self.score, self.time, self.misses = box, score, time, 0


class Tracker:
    def __init__(self, patience: int = 3) -> None:
        """`patience` is how many looks a track may be missed for. More bridges occlusions, but swaps identities."""
        self._patience = patience
        self._tracks: list[_Track] = []
        self._ids = itertools.count()

    @property
    def alive(self) -> list[int]:
        return [track.id for track in self._tracks]

    def reset(self) -> None:
        self._tracks = []

    def update(self, found: Detections, time: float) -> np.ndarray:
        """The track id of each detection."""
        waiting = [track for track in self._tracks if time - track.time <= LONGEST_GAP]
        self._tracks = list(waiting)
        ids = np.full(len(found), -1)
        # The surer half chooses first, so that a weak duplicate doesn't take an object's track.
        sure = found.scores >= found.scores.max(initial=0) / 2
        for group in np.flatnonzero(sure), np.flatnonzero(~sure):
            for track, position in _match(waiting, found[group], time):
                chosen = group[position]
                track.follow(found.boxes[chosen], float(found.scores[chosen]), time)
                ids[chosen] = track.id
            taken = set(ids.tolist())
            waiting = [track for track in waiting if track.id not in taken]
        for track in waiting:
            track.misses += 1
        self._tracks = [track for track in self._tracks if track.misses <= self._patience]
        for new in np.flatnonzero(ids < 0):
            ids[new] = next(self._ids)
            self._tracks.append(
                _Track(int(ids[new]), int(found.classes[new]), found.boxes[new], float(found.scores[new]), time)
            )
        return ids


def _match(tracks: list[_Track], found: Detections, time: float) -> list[tuple[_Track, int]]:
    if not tracks or not found:
        return []
    expected = as_boxes(track.at(time) for track in tracks)
    old, new = np.maximum(sides(expected), 1)[:, None], np.maximum(sides(found.boxes), 1)
    # In object sizes. A track whose speed isn't known yet may be much further off, at a price.
    spread = np.array([(0.7 if track.velocity is None else 0.3) + 0.1 * track.misses for track in tracks])[:, None]
    distance = np.linalg.norm(centres(expected)[:, None] - centres(found.boxes), axis=2) / np.sqrt(old.prod(axis=2))
    cost = (distance / spread) ** 2 + ((np.log(new / old) / 0.35) ** 2).sum(axis=2) + 2 * np.log(spread / 0.3)
    cost[np.array([track.class_id for track in tracks])[:, None] != found.classes] = _WORST_COST
    rows, columns = linear_sum_assignment(np.minimum(cost, _WORST_COST))
    return [(tracks[row], column) for row, column in zip(rows, columns, strict=True) if cost[row, column] < _WORST_COST]
