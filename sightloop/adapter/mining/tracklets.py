"""One object followed through time, and what its history says about each frame."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np

from sightloop.core.boxes import as_boxes, centres, corners, sides
from sightloop.core.types import Origin
from sightloop.serving.background import NOVEL

SURE = 0.9
"""A score that, once two looks are fused, only both together can give."""
_ONE_LOOK = 0.6
"""A score that one look alone can't reach."""
_LONGEST_STEP = 0.3
"""Seconds. Sightings that are further apart than this are smoothed less, since the path between them bends."""


@dataclass(frozen=True, eq=False)
class Sighting:
    time: float
    box: np.ndarray
    score: float
    novelty: float
    """The share of the box that differs from the background."""
    checked: bool = True
    """Whether both of the base's looks saw that frame."""
    is_silhouette: bool = False
    """Whether the base found it only in the frame's difference from the background."""


class Kind(Enum):
    OBJECT = auto()
    UNCERTAIN = auto()
    SCENERY = auto()


@dataclass(frozen=True)
class Tracklet:
    class_id: int
    sightings: tuple[Sighting, ...]
    id: int = 0

    @cached_property
    def arrived(self) -> bool:
        """Whether it is no part of the background. Passers-by make a fixture differ too, but seldom."""
        return 2 * sum(sighting.novelty > NOVEL for sighting in self.sightings) >= len(self.sightings)

    def steadied(self) -> Tracklet:
        """Each box is moved towards those before and after. That mends one that caught only a part."""
        seen = as_boxes(sighting.box for sighting in self.sightings)
        times, scores = np.array([(sighting.time, sighting.score) for sighting in self.sightings]).T
        # A straight line through each box's neighbours, which doesn't lag at the ends as their mean would.
        # Over more than a few sightings, the path of something that approaches is no longer straight.
        lags = (times - times[:, None]) / np.diff(times).min(initial=_LONGEST_STEP) / 1.4
        weights = np.exp(-(lags**2) / 2) * scores**2
        weights /= weights.sum(axis=1, keepdims=True)
        mean = (weights * lags).sum(axis=1, keepdims=True)
        variance = (weights * (lags - mean) ** 2).sum(axis=1, keepdims=True) + 1e-4
        line = (weights * (1 - mean * (lags - mean) / variance)) @ seen
        boxes = corners((centres(line) + centres(seen)) / 2, np.maximum(sides(line), 1))
        sightings = (replace(sighting, box=box) for sighting, box in zip(self.sightings, boxes, strict=True))
        return replace(self, sightings=tuple(sightings))

    def kind(self, threshold: float, goes_on: bool = False) -> Kind:
        """`threshold` is the score at which the base counts as having detected something that moves.

        One that `goes_on` from an object of an earlier episode needs less.
        """
        scores = np.array([sighting.score for sighting in self.sightings])
        if self.arrived and goes_on and len(scores) >= 3 and scores.max() >= threshold:
            return Kind.OBJECT
        if self.arrived and all(sighting.is_silhouette for sighting in self.sightings):
            return Kind.UNCERTAIN  # A shadow has the outline of what casts it.
        if self.arrived:
            confirmed = len(scores) >= 3 and (scores >= threshold).sum() >= max(2, len(scores) / 4)
            return Kind.OBJECT if confirmed or np.median(scores) >= SURE else Kind.UNCERTAIN
        # Motion can't speak for what was always there, so only the certainty of both looks can.
        checked = [sighting.score for sighting in self.sightings if sighting.checked]
        if len(scores) >= 3 and checked and np.median(checked) >= SURE:
            return Kind.OBJECT
        return Kind.UNCERTAIN if np.median(checked or scores) >= _ONE_LOOK else Kind.SCENERY

    def locate(self, time: float, looked: bool, threshold: float) -> tuple[np.ndarray, Origin, float] | None:
        """Its box, origin and score at a moment within its life. `looked` says whether the base saw that frame."""
        after = bisect_left(self.sightings, time, key=lambda sighting: sighting.time)
        if after == len(self.sightings) or time < self.sightings[0].time:
            return None
        late = self.sightings[after]
        if late.time == time:
            return late.box, Origin.DETECTED if late.score >= threshold else Origin.MISSED, late.score
        early = self.sightings[after - 1]
        box = early.box + (late.box - early.box) * (time - early.time) / (late.time - early.time)
        return box, Origin.MISSED if looked else Origin.INTERPOLATED, 0.0
