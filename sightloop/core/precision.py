"""Average precision, by pycocotools. It serves the gate and held-out scoring, each with its own labels."""

import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from sightloop.core.boxes import as_boxes, xywh
from sightloop.core.types import Detections, Region

RECALLS = np.linspace(0, 1, 101)
_MOST_DETECTIONS = 100


@dataclass(frozen=True)
class Curve:
    """At IoU 0.5, after each detection that counts, in order of falling score."""

    scores: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    frames: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    """The position of the frame that each is in."""

    def envelope(self) -> np.ndarray:
        """The best precision at or beyond each of `RECALLS`. Its mean is the AP."""
        return np.maximum.accumulate(np.r_[self.precision, 0][::-1])[::-1][np.searchsorted(self.recall, RECALLS)]


@dataclass(frozen=True)
class Precision:
    """In percent, one entry a class; NaN for a class with no labelled object."""

    ap50: np.ndarray
    ap: np.ndarray
    """Averaged over IoU 0.5 to 0.95."""
    curves: list[Curve]


def average_precision(truth: Sequence[Sequence[Region]], found: Sequence[Detections], classes: int) -> Precision:
    """`truth` and `found` have one entry a frame. A region with no label is a crowd: what falls in it isn't counted."""
    labelled, detected, most = list[dict[str, Any]](), list[dict[str, Any]](), 0
    for frame, regions in enumerate(truth):
        regions = [region for region in regions if region.label != 0]
        most = max(most, sum(region.label is not None for region in regions))
        for region, box in zip(regions, xywh(as_boxes(region.box for region in regions)).tolist(), strict=True):
            is_crowd = int(region.label is None)
            labelled.append({"image_id": frame, "category_id": region.class_id, "bbox": box, "iscrowd": is_crowd})
    for frame, each in enumerate(found):
        rows = zip(each.classes.tolist(), xywh(each.boxes).tolist(), each.scores.tolist(), strict=True)
        detected += [{"image_id": frame, "category_id": id, "bbox": box, "score": score} for id, box, score in rows]
    with contextlib.redirect_stdout(io.StringIO()):
        run = COCOeval(_coco(labelled, len(truth), classes), _coco(detected, len(truth), classes), "bbox")
        run.params.areaRng, run.params.areaRngLbl = [[0, np.inf]], ["all"]
        # COCO's cap on detections would leave objects in a denser crowd than that unfindable.
        run.params.maxDets = [_MOST_DETECTIONS if most <= _MOST_DETECTIONS else 2 * most]
        run.evaluate()
        run.accumulate()
    by_overlap = run.eval["precision"][..., 0, 0].mean(axis=1)
    by_overlap = np.where(by_overlap < 0, np.nan, 100 * by_overlap)
    curves = [_curve(run.evalImgs, class_id) for class_id in range(classes)]
    return Precision(by_overlap[0], by_overlap.mean(axis=0), curves)


def _curve(matches: list[dict[str, Any] | None], class_id: int) -> Curve:
    frames = [frame for frame in matches if frame and frame["category_id"] == class_id]
    counted = [
        (score, match > 0, frame["image_id"])
        for frame in frames
        for score, match, ignored in zip(frame["dtScores"], frame["dtMatches"][0], frame["dtIgnore"][0], strict=True)
        if not ignored
    ]
    scores, right, places = np.array(sorted(counted, key=lambda row: -row[0])).reshape(-1, 3).T
    objects = sum(int((frame["gtIgnore"] == 0).sum()) for frame in frames)
    return Curve(
        scores, right.cumsum() / np.arange(1, len(right) + 1), right.cumsum() / max(objects, 1), places.astype(np.int64)
    )


def _coco(annotations: list[dict[str, Any]], frames: int, classes: int) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": frame} for frame in range(frames)],
        "categories": [{"id": class_id} for class_id in range(classes)],
        # pycocotools takes an id of 0 for "unmatched".
        "annotations": [
            {**annotation, "id": number, "area": annotation["bbox"][2] * annotation["bbox"][3]}
            for number, annotation in enumerate(annotations, 1)
        ],
    }
    coco.createIndex()
    return coco
