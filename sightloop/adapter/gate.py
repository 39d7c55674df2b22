"""Deciding what serves, from mined labels on recent video that no model in the contest was trained on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sightloop.adapter import view
from sightloop.adapter.buffer import Batch
from sightloop.boxes import as_boxes, intersections
from sightloop.models.detector import Detector
from sightloop.models.fusion import fuse
from sightloop.models.history import Lineup
from sightloop.pictures import decompress
from sightloop.precision import average_precision
from sightloop.types import Detections, Frame, Region

LEAST_OBJECTS = 15
"""Boxes of a class that the gate must see before it measures AP on that class."""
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
    jumpy: np.ndarray
    """Whether it raised many more false alarms than the base. That can be seen even in an empty scene."""

    @property
    def judged(self) -> np.ndarray:
        return ~np.isnan(self.base)

    @property
    def lead(self) -> float:
        return float(np.nanmean(self.alone - self.base))

    def lineup(self, version: int, earned: Lineup | None = None) -> Lineup:
        """What the version deserves. Without evidence a class keeps what it had `earned`, or stays with the base."""
        shares, fast = [], []
        for class_id, (base, alone, fused) in enumerate(zip(self.base, self.alone, self.fused.T, strict=True)):
            if earned and not self.judged[class_id] and not self.jumpy[class_id]:
                shares.append(earned.shares[class_id])
                fast.append(earned.fast[class_id])
            else:
                shares.append(_share(base, alone, fused))
                fast.append(bool(shares[-1] and alone >= base - _FLATTERY))
        return Lineup(version, tuple(shares), tuple(fast)) if any(shares) else Lineup()

    def __str__(self) -> str:
        if not self.judged.any():
            return "raises false alarms" if self.jumpy.any() else "met too few objects in views that it knows"
        alone, fused, base = (np.nanmean(scores) for scores in (self.alone, self.fused.max(axis=0), self.base))
        return f"{alone:.1f} alone, {fused:.1f} fused, against the base's {base:.1f}"


def _share(base: float, alone: float, fused: np.ndarray) -> float:
    """Of the shares that tie for best, the nearest to weighing each side by the inverse of its error."""
    # Fused with the labels' own source, even a useless model ties with the base.
    if not alone >= base / 2:
        return 0.0
    scores = dict(zip((*SHARES, 1.0), (*fused, alone), strict=True))
    passing = [share for share, score in scores.items() if score >= max(base, max(scores.values()) - _NOISE)]
    ideal = (100 - base + _NOISE) / (200 - base - alone + 2 * _NOISE)
    return min(passing, key=lambda share: abs(share - ideal), default=0.0)


def try_out(
    detector: Detector, views: np.ndarray, batches: Sequence[Batch], classes: int, beat: Callable[[], object]
) -> Trial:
    """Only on the views that the model knows, since it serves no other."""
    truth, base, both_looks, found = [], [], [], []
    for batch in batches:
        beat()
        background = decompress(batch.background)
        for example in batch.examples if view.is_known(view.thumbnail(background), views) else ():
            if example.base is not None and example.both_looks is not None:
                truth.append(example.regions)
                base.append(example.base)
                both_looks.append(example.both_looks)
                found.append(detector.detect(Frame(decompress(example.jpeg), example.size), background))
    objects = [region.class_id for regions in truth for region in regions if region.label is not None]
    enough = np.bincount(objects, minlength=classes) >= LEAST_OBJECTS

    def score(detections: Sequence[Detections]) -> np.ndarray:
        if not enough.any():
            return np.full(classes, np.nan)
        return np.where(enough, average_precision(truth, detections, classes).ap50, np.nan)

    def false_alarms(detections: Sequence[Detections]) -> np.ndarray:
        strays = Detections.join([_strays(*pair) for pair in zip(detections, truth, strict=True)])
        return np.bincount(strays.classes, minlength=classes)

    fused = [score([fuse(*pair, share) for pair in zip(both_looks, found, strict=True)]) for share in SHARES]
    jumpy = false_alarms(found) > false_alarms(base) + max(len(truth) / 10, 5)
    return Trial(score(base), score(found), np.array(fused), jumpy)


def _strays(found: Detections, regions: Sequence[Region]) -> Detections:
    sure = found.above(0.5)
    return sure[intersections(sure.boxes, as_boxes(region.box for region in regions)).sum(axis=1) == 0]


def decide(version: int, candidate: Trial | None, serving: Lineup, incumbent: Trial | None) -> tuple[Lineup, str]:
    """What serves next, and why. The incumbent is on trial too, even when there is no candidate."""
    earned = candidate.lineup(version) if candidate else Lineup()
    kept = incumbent.lineup(serving.version, serving) if incumbent else Lineup()
    contest = (version, candidate), (serving.version, incumbent)
    figures = "; ".join(f"v{number} {trial}" for number, trial in contest if trial)
    figures = f" AP50 on mined labels: {figures}" if figures else ""
    if candidate and earned.version:
        # A tie goes to the candidate, which has seen more.
        rival = incumbent.lead if incumbent and kept.version and incumbent.judged.any() else -np.inf
        if candidate.lead >= rival - _NOISE:
            return earned, f"v{version} promoted.{figures}"
    if serving.version and not kept.version:
        return kept, f"v{serving.version} rolled back.{figures}"
    return kept, f"v{version} refused.{figures}" if candidate else "not trained: too few objects have been seen"
