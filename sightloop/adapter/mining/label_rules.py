"""What one frame teaches: which boxes are objects, and which areas say nothing either way."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from sightloop.adapter.mining.tracklets import Kind, Tracklet
from sightloop.core.boxes import as_boxes, iou, sides
from sightloop.core.types import Detections, Origin, Region
from sightloop.serving.background import NOVEL, Foreground

_LOWEST_THRESHOLD = 0.35
"""However poorly a base scores on a camera, weaker boxes than this never count as detections."""
_LONGEST_PAUSE, _SAME_PLACE = 10.0, 0.5
"""A tracklet that starts within these seconds, and with this overlap, of where an object ended is that object."""
_SLOW_STEP = 0.45
"""Seconds. Between keyframes that are further apart, links in a crowd are too often wrong to move or fill in boxes."""


class LabelRules:
    """Holds what the rules have learned of the camera: how the base scores each class there, and its sizes."""

    def __init__(self, classes: int) -> None:
        self._top_scores: list[deque[float]] = [deque(maxlen=128) for _ in range(classes)]
        self._sides: list[deque[np.ndarray]] = [deque(maxlen=1024) for _ in range(classes)]
        self._objects: deque[Tracklet] = deque(maxlen=64)
        """The latest that arrived and were taught."""
        self._is_slow = False
        """Of the episode that was judged last."""

    def observe(self, found: Detections, novelty: np.ndarray) -> None:
        for class_id, scores in enumerate(self._top_scores):
            moving = found.scores[(found.classes == class_id) & (novelty > NOVEL)]
            if len(moving):
                scores.append(float(moving.max()))

    def thresholds(self) -> tuple[float, ...]:
        """No fixed score carries over between detectors or scenes, so it follows what clear objects score here."""
        return tuple(max(0.75 * float(np.median(scores or [1])), _LOWEST_THRESHOLD) for scores in self._top_scores)

    def judge(self, tracklets: Sequence[Tracklet]) -> list[tuple[Tracklet, Kind]]:
        """The tracklets that aren't scenery, the strongest first."""
        steps = np.diff(np.unique([sighting.time for tracklet in tracklets for sighting in tracklet.sightings]))
        self._is_slow = bool(len(steps)) and steps.min() > _SLOW_STEP
        thresholds = self.thresholds()
        judged = [(each, each.kind(thresholds[each.class_id], self._goes_on(each))) for each in tracklets]
        self._objects.extend(tracklet for tracklet, kind in judged if kind is Kind.OBJECT and tracklet.arrived)
        judged.sort(key=lambda pair: -sum(sighting.score for sighting in pair[0].sightings))
        judged = [(tracklet, kind) for tracklet, kind in judged if kind is not Kind.SCENERY]
        return judged if self._is_slow else [(tracklet.steadied(), kind) for tracklet, kind in judged]

    def regions(
        self, judged: Sequence[tuple[Tracklet, Kind]], time: float, looked: bool, foreground: Foreground
    ) -> tuple[Region, ...]:
        thresholds = self.thresholds()
        regions = []
        for tracklet, kind in judged:
            threshold = thresholds[tracklet.class_id]
            if not (place := tracklet.locate(time, looked, threshold)):
                continue
            box, origin, score = place
            # A box that only the tracker has must at least cover something.
            covers = origin is Origin.DETECTED or not tracklet.arrived or foreground.novelty(box[None])[0] > NOVEL
            is_vouched_for = origin is Origin.DETECTED or not self._is_slow
            label = 1.0 if kind is Kind.OBJECT and covers and is_vouched_for else None
            if kind is Kind.UNCERTAIN and not tracklet.arrived:
                score = 0.0  # The base's opinion of a fixture is no better for being repeated.
            regions.append(Region(tuple(box.tolist()), tracklet.class_id, label, origin, score, tracklet.id))
        regions = without_doubles(regions)
        for region in regions:
            if region.label is not None and region.origin is Origin.DETECTED:
                self._sides[region.class_id].append(sides(np.array(region.box)))
        objects = as_boxes(region.box for region in regions if region.label is not None)
        return (*regions, *self._unexplained(foreground.blobs(objects)))

    def _goes_on(self, tracklet: Tracklet) -> bool:
        """Whether it is where an object of another episode was a moment before."""
        first = tracklet.sightings[0]
        ends = [each.sightings[-1] for each in self._objects if each.class_id == tracklet.class_id]
        recent = as_boxes(end.box for end in ends if 0 < first.time - end.time <= _LONGEST_PAUSE)
        return bool((iou(first.box[None], recent) > _SAME_PLACE).any())

    def _unexplained(self, blobs: np.ndarray) -> list[Region]:
        """A moving thing of a class's size may be one that the base missed. Any other teaches what the class isn't."""
        regions = []
        for class_id, known in enumerate(self._sides):
            small, large = np.percentile(known, [5, 95], axis=0) if known else (np.full(2, 8), np.full(2, np.inf))
            plausible = ((sides(blobs) > small / 2) & (sides(blobs) < large * 2)).all(axis=1)
            regions += [Region(tuple(box), class_id, None) for box in blobs[plausible].tolist()]
        return regions


def without_doubles(regions: list[Region]) -> list[Region]:
    """Two tracks on one object leave one box: a detected one if there is one."""
    regions = sorted(regions, key=lambda region: (region.label is None, region.origin is not Origin.DETECTED))
    boxes = as_boxes(region.box for region in regions)
    overlap = iou(boxes, boxes)
    kept: list[int] = []
    for position, region in enumerate(regions):
        limit = 0.65 if region.label is not None and region.origin is Origin.DETECTED else 0.45
        rivals = [k for k in kept if regions[k].label is not None and regions[k].class_id == region.class_id]
        if not (overlap[position, rivals] > limit).any():
            kept.append(position)
    return [regions[position] for position in kept]
