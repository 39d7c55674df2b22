"""Scoring detections of one class against mined labels, with how much of a difference may be chance."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from sightloop.core.boxes import areas, centres, intersections, iou
from sightloop.core.deployment import THRESHOLD
from sightloop.core.types import Detections, Size

_OVERLAPS = 0.5, 0.6, 0.7
_RESAMPLES = 200
_PLACES = 8
"""Across and down. False alarms in one such cell may all be one fixture, so they are resampled together."""
_MOST_DETECTIONS = 100
_BASE_DOUBT, _VERSION_DOUBT = 8.0, 6.0
"""Points by which one object may mislead in each comparison, however steady the result. More objects divide them."""
_CHOICES = 1 / (1 + np.exp(-np.linspace(-1.5, 5, 27)))
"""Thresholds from 0.18 to 0.993, closer together where a detector's scores crowd."""
_TIE_F1 = 0.01
"""Values of F1 this close tie."""


@dataclass(frozen=True, eq=False)
class Labels:
    """Of one frame and class."""

    size: Size
    boxes: np.ndarray
    objects: np.ndarray
    """For each box, the number of the object that it shows."""
    ignored: np.ndarray
    """Boxes in which the truth is unknown."""


@dataclass(frozen=True)
class Gain:
    """In points of AP."""

    points: float
    uncertainty: float

    @property
    def least(self) -> float:
        return self.points - self.uncertainty

    @property
    def most(self) -> float:
        return self.points + self.uncertainty


@dataclass(frozen=True, eq=False)
class Measure:
    resampled: np.ndarray
    """(overlaps, resamples) of AP in percent. The first overlap is 0.5, and the first resample is the trial itself."""
    scores: np.ndarray
    """Of the detections that count, falling."""
    is_right: np.ndarray
    boxes: int

    @property
    def ap50(self) -> float:
        return float(self.resampled[0, 0])

    def counts(self, threshold: float = THRESHOLD) -> tuple[int, int]:
        """How many of the detections that reach it are right, and how many are false alarms."""
        reported = self.is_right[self.scores >= threshold]
        return int(reported.sum()), int((~reported).sum())

    def best_threshold(self) -> float:
        """Of the thresholds that tie for the best F1, the nearest to the usual one."""
        right, wrong = np.array([self.counts(threshold) for threshold in _CHOICES]).T
        f1 = 2 * right / np.maximum(right + wrong + self.boxes, 1)
        ties = _CHOICES[f1 >= f1.max() - _TIE_F1]
        return round(float(ties[np.argmin(abs(ties - THRESHOLD))]), 3)


class Scorer:
    """For one view's frames and one class. All its measures share their resamples, so they can be compared in pairs."""

    def __init__(self, labels: Sequence[Labels], trained_on: Collection[int] = ()) -> None:
        """`trained_on` are the objects that have come over from an episode that is trained on."""
        self._labels = labels
        self._objects = np.concatenate([each.objects for each in labels])
        self._distinct = set(self._objects.tolist())
        self._independent = self._distinct.difference(trained_on)
        self._first_place = int(self._objects.max(initial=-1)) + 1
        # The Bayesian bootstrap: each object, with all its boxes, gets a random weight.
        self._weights = np.random.default_rng(0).exponential(size=(_RESAMPLES, self._first_place + _PLACES**2))
        self._weights[0] = 1

    @property
    def boxes(self) -> int:
        return len(self._objects)

    @property
    def frames(self) -> int:
        return len(self._labels)

    def measure(self, found: Sequence[Detections]) -> Measure:
        """`found` has each frame's detections of the class."""
        found = [each[np.argsort(-each.scores, kind="stable")[:_MOST_DETECTIONS]] for each in found]
        scores = Detections.join(found).scores
        order = np.argsort(-scores, kind="stable")
        owners = np.concatenate(list(map(self._owners, self._labels, found, strict=True)))[order]
        rows = []
        for overlap in _OVERLAPS:
            judged = [_judge(labels, each, overlap) for labels, each in zip(self._labels, found, strict=True)]
            rows.append(np.concatenate(judged)[order])
        resampled = np.array([self._average_precision(outcomes, owners) for outcomes in rows])
        counted = ~np.isnan(rows[0])
        return Measure(resampled, scores[order][counted], rows[0][counted] > 0, self.boxes)

    def gain_over_base(self, new: Measure, base: Measure, share: float = 1.0) -> Gain:
        """In AP50, of a version with that share. Only objects that are new to it show how it will do on others."""
        gains = new.resampled[0] - base.resampled[0]
        return Gain(float(gains[0]), math.hypot(gains.std(), share * _BASE_DOUBT / max(len(self._independent), 1)))

    def gain_over_version(self, new: Measure, old: Measure) -> Gain:
        """In the mean of AP at overlaps of 0.5, 0.6 and 0.7, which tells two good versions apart sooner than AP50."""
        gains = (new.resampled - old.resampled).mean(axis=0)
        return Gain(float(gains[0]), math.hypot(gains.std(), _VERSION_DOUBT / max(len(self._distinct), 1)))

    def _owners(self, labels: Labels, found: Detections) -> np.ndarray:
        """What each detection is resampled with: the object that it lies on, or else its place."""
        column, row = np.clip(centres(found.boxes) / labels.size * _PLACES, 0, _PLACES - 1).astype(np.int64).T
        places = self._first_place + row * _PLACES + column
        if not len(labels.boxes):
            return places
        overlaps = iou(found.boxes, labels.boxes)
        return np.where(overlaps.max(axis=1) > 0.1, labels.objects[overlaps.argmax(axis=1)], places)

    def _average_precision(self, outcomes: np.ndarray, owners: np.ndarray) -> np.ndarray:
        counted = ~np.isnan(outcomes)
        weights = self._weights[:, owners[counted]]
        right = weights * outcomes[counted]
        precision = right.cumsum(axis=1) / weights.cumsum(axis=1)
        envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        return 100 * (envelope * right).sum(axis=1) / np.maximum(self._weights[:, self._objects].sum(axis=1), 1e-9)


def _judge(labels: Labels, found: Detections, least_overlap: float) -> np.ndarray:
    """For detections in order of falling score: 1 if right, 0 if wrong, and NaN if the truth is unknown.

    An ignored area excuses only as many detections as it has room for.
    """
    overlaps, sizes = iou(found.boxes, labels.boxes), np.maximum(areas(found.boxes), 1)
    shared = intersections(found.boxes, labels.ignored)
    room, outcomes = areas(labels.ignored), np.zeros(len(found))
    for position in range(len(found)):
        if overlaps[position].max(initial=0) >= least_overlap:
            overlaps[:, overlaps[position].argmax()] = 0
            outcomes[position] = 1
        elif (usable := np.minimum(shared[position], room)).max(initial=0) >= sizes[position] / 2:
            room[usable.argmax()] -= sizes[position]
            outcomes[position] = np.nan
    return outcomes
