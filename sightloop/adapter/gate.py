"""Deciding what serves, from mined labels on recent video that no model in the contest was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sightloop.adapter.buffer import Batch
from sightloop.models.detector import Detector
from sightloop.models.fusion import fuse
from sightloop.models.history import Lineup
from sightloop.pictures import decompress
from sightloop.precision import average_precision
from sightloop.types import Detections, Frame

LEAST_OBJECTS = 15
"""Boxes of a class that the gate must see before it says anything about that class."""
SHARES = (0.25, 0.5, 0.75)
_NOISE = 1.0
_FLATTERY = 4.0
"""The labels are made from the base's boxes, which flatters it. A model this close behind it counts as its equal."""


@dataclass(frozen=True)
class Trial:
    """AP50 against the mined labels, one entry a class; NaN where there are too few."""

    base: np.ndarray
    alone: np.ndarray
    fused: np.ndarray
    """One row for each of `SHARES`."""

    def lineup(self, version: int) -> Lineup:
        """What the version has earned. A class with no evidence stays with the base."""
        shares = [_share(*scores) for scores in zip(self.base, self.alone, self.fused.T, strict=True)]
        if not any(shares):
            return Lineup()
        return Lineup(version, tuple(shares), bool((self.alone >= self.base - _FLATTERY).all()))

    def __str__(self) -> str:
        return f"{np.nanmean(self.alone):.1f} alone, {np.nanmean(self.fused.max(axis=0)):.1f} fused"


def _share(base: float, alone: float, fused: np.ndarray) -> float:
    """Of the shares that tie for best, the nearest to weighing each side by the inverse of its error."""
    # Fused with the labels' own source, even a useless model ties with the base.
    if not alone >= base / 2:
        return 0.0
    scores = dict(zip((*SHARES, 1.0), (*fused, alone), strict=True))
    passing = [share for share, score in scores.items() if score >= max(base, max(scores.values()) - _NOISE)]
    ideal = (100 - base + _NOISE) / (200 - base - alone + 2 * _NOISE)
    return min(passing, key=lambda share: abs(share - ideal), default=0.0)


def try_out(detector: Detector, batches: Sequence[Batch], classes: int) -> Trial:
    truth, base, both_looks, found = [], [], [], []
    for batch in batches:
        background = decompress(batch.background)
        for example in batch.examples:
            if example.base is not None and example.both_looks is not None:
                truth.append(example.regions)
                base.append(example.base)
                both_looks.append(example.both_looks)
                found.append(detector.detect(Frame(decompress(example.jpeg), example.size), background))
    objects = [region.class_id for regions in truth for region in regions if region.label is not None]
    enough = np.bincount(objects, minlength=classes) >= LEAST_OBJECTS

    def score(detections: Sequence[Detections]) -> np.ndarray:
        return np.where(enough, average_precision(truth, detections, classes).ap50, np.nan)

    fused = [score([fuse(*pair, share) for pair in zip(both_looks, found, strict=True)]) for share in SHARES]
    return Trial(score(base), score(found), np.array(fused))


def decide(version: int, candidate: Trial, serving: Lineup, incumbent: Trial | None) -> tuple[Lineup, str]:
    """What serves next, and why. The incumbent is on trial too: it must still beat the base to stay."""
    if np.isnan(candidate.base).all():
        return serving, f"v{version} refused: too few objects in recent video to judge it"
    figures = f"AP50 on mined labels: v{version} {candidate}; base {np.nanmean(candidate.base):.1f}"
    earned = candidate.lineup(version)
    kept = incumbent.lineup(serving.version) if incumbent else Lineup()
    if incumbent:
        figures += f"; v{serving.version} {incumbent}"
    # A tie goes to the candidate, which has seen more.
    outdone = incumbent and kept.version and np.nanmean(incumbent.alone - candidate.alone) > _NOISE
    if earned.version and not outdone:
        return earned, f"v{version} promoted. {figures}"
    if kept.version or not serving.version:
        return kept, f"v{version} refused. {figures}"
    return kept, f"v{serving.version} rolled back. {figures}"
