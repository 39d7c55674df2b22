"""Measuring a version against mined labels, for each view and class by itself."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sightloop.core.batch import Batch, Example
from sightloop.core.boxes import as_boxes, intersections
from sightloop.core.deployment import THRESHOLD
from sightloop.core.pictures import decompress
from sightloop.core.precision import Curve, average_precision
from sightloop.core.types import Detections, Frame, Region
from sightloop.core.verdict import TrialScores
from sightloop.models.bases.base import CheaperLooks
from sightloop.models.detector import Detector, detect_all
from sightloop.models.fusion import fuse
from sightloop.serving import view

LEAST_OBJECTS = 15
"""Boxes of a class that a view must hold before AP is measured there."""
TRIAL_OBJECTS = 20
"""Boxes that a trial aims for, at least."""
_SAMPLED, _MOST_SAMPLED = 1 / 3, 32
"""The share of the keyframes that the base is shown, and the number from which that is enough."""
SHARES = (0.25, 0.5, 0.75, 1.0)
"""The weights at which a version is tried in a fusion with the base."""

Case = tuple[int, int]
"""The position of a view among a version's, and a class."""


@dataclass(frozen=True)
class Measure:
    ap50: float
    threshold: float = THRESHOLD


@dataclass(frozen=True)
class Evidence:
    base: Measure
    mixes: Mapping[float, Measure]
    """By the version's share in a fusion with the base's two looks."""

    @property
    def alone(self) -> Measure:
        return self.mixes[1]

    @property
    def best_ap50(self) -> float:
        return max(mix.ap50 for mix in self.mixes.values())

    def with_share(self, share: float) -> Measure:
        return self.mixes[share] if share else self.base


@dataclass(frozen=True)
class Trial:
    evidence: Mapping[Case, Evidence]
    """Where there were enough objects."""
    false_alarm_cases: frozenset[Case] = frozenset()
    """Where it raised many more false alarms than the base. That can be seen even in an empty scene."""

    def scores(self, version: int) -> TrialScores:
        """Averaged over the views and classes."""
        rows = [(each.alone.ap50, each.best_ap50, each.base.ap50) for each in self.evidence.values()]
        ap50 = tuple(np.mean(rows, axis=0).round(1).tolist()) if rows else None
        return TrialScores(version, ap50, bool(self.false_alarm_cases))


def with_base_answers(batches: Sequence[Batch], looks: CheaperLooks, heartbeat: Callable[[], object]) -> list[Batch]:
    """The teacher spares the base's published size where it can, so it may have to see a sample of keyframes now."""
    keyframes = [example for batch in batches for example in batch.examples if example.both_looks is not None]
    seen = [example for example in keyframes if example.base is not None]
    shuffled = [keyframes[position] for position in np.random.default_rng(0).permutation(len(keyframes))]
    sample: list[Example] = []
    for example in shuffled:
        lacks_frames = len(seen) + len(sample) < min(_SAMPLED * len(keyframes), _MOST_SAMPLED)
        lacks_objects = sum(len(each.objects()) for each in seen + sample) < TRIAL_OBJECTS
        if example.base is None and (lacks_frames or (lacks_objects and example.objects())):
            sample.append(example)
    frames = [Frame(decompress(example.jpeg), example.size) for example in sample]
    answers = dict(zip(sample, detect_all(looks.full, frames, heartbeat, looks.streams), strict=True))
    answered = {example: replace(example, base=found) for example, found in answers.items()}
    filled = []
    for batch in batches:
        filled.append(replace(batch, examples=tuple(answered.get(each, each) for each in batch.examples)))
    return filled


def run_trial(
    detector: Detector, views: np.ndarray, batches: Sequence[Batch], classes: int, heartbeat: Callable[[], object]
) -> Trial:
    """Only on the views that the model knows, since it serves no other."""
    rows = defaultdict(list)
    for batch in batches:
        background = decompress(batch.background)
        place = view.find_view(view.thumbnail(background), views)
        for example in batch.examples:
            if place is not None and example.base is not None and example.both_looks is not None:
                heartbeat()
                found = detector.detect(Frame(decompress(example.jpeg), example.size), background)
                rows[place].append((example.regions, example.base, example.both_looks, found))

    evidence, false_alarm_cases = {}, set()
    for place, frames in rows.items():
        truth, base, both_looks, alone = zip(*frames, strict=True)
        excess = _false_alarms(alone, truth, classes) - _false_alarms(base, truth, classes)
        false_alarm_cases |= {(place, int(class_id)) for class_id in np.flatnonzero(excess > max(len(truth) / 10, 5))}
        mixes = {}
        for share in SHARES:
            fused = [fuse(generic, own, share) for generic, own in zip(both_looks, alone, strict=True)]
            mixes[share] = _measure(fused, truth, classes)
        for class_id, measure in _measure(base, truth, classes).items():
            evidence[place, class_id] = Evidence(measure, {share: mixes[share][class_id] for share in SHARES})
    return Trial(evidence, frozenset(false_alarm_cases))


def _measure(found: Sequence[Detections], truth: Sequence[Sequence[Region]], classes: int) -> dict[int, Measure]:
    """For the classes that have enough objects."""
    objects = [region.class_id for regions in truth for region in regions if region.label]
    enough = np.flatnonzero(np.bincount(objects, minlength=classes) >= LEAST_OBJECTS).tolist()
    if not enough:
        return {}
    precision = average_precision(truth, found, classes)
    return {each: Measure(float(precision.ap50[each]), best_f1_threshold(precision.curves[each])) for each in enough}


def _false_alarms(found: Sequence[Detections], truth: Sequence[Sequence[Region]], classes: int) -> np.ndarray:
    counts = np.zeros(classes, np.int64)
    for detections, regions in zip(found, truth, strict=True):
        sure = detections.above(THRESHOLD)
        stray = intersections(sure.boxes, as_boxes(r.box for r in regions if r.label != 0)).sum(axis=1) == 0
        counts += np.bincount(sure.classes[stray], minlength=classes)
    return counts


_CHOICES = 1 / (1 + np.exp(-np.linspace(-1.5, 5, 27)))
"""From 0.18 to 0.993, closer together where a detector's scores crowd."""
_TIE_F1 = 0.01
"""Values of F1 this close tie."""


def best_f1_threshold(curve: Curve) -> float:
    """Of the thresholds that tie for the best F1, the nearest to the usual one."""
    f1 = np.r_[0, 2 * curve.precision * curve.recall / np.maximum(curve.precision + curve.recall, 1e-9)]
    reached = f1[np.searchsorted(-curve.scores, -_CHOICES, side="right")]
    ties = _CHOICES[reached >= reached.max() - _TIE_F1]
    return round(float(ties[np.argmin(abs(ties - THRESHOLD))]), 3)
