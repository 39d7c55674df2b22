"""Merging the opinions of two detectors."""

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from sightloop.core.boxes import iou, xywh
from sightloop.core.types import Detections

_SAME_OBJECT = 0.5
DUPLICATE = 0.65
"""The overlap from which the weaker of two boxes is dropped."""


def fuse(first: Detections, second: Detections, share: float | np.ndarray = 0.5) -> Detections:
    """A weighted average of matched boxes and scores. A box that only one has keeps that one's share of its score.

    `share` is the second detector's weight: one number, or one for each class.
    """
    weights = np.asarray(share, np.float32)
    left = first.scores * (1 - (weights[first.classes] if weights.ndim else weights))
    right = second.scores * (weights[second.classes] if weights.ndim else weights)
    rows, columns = _pairs(first, second, left, right)
    overlap = iou(first.boxes[rows], second.boxes[columns]).diagonal()

    boxes, total = first.boxes.copy(), left[rows] + right[columns]
    boxes[rows] += (second.boxes[columns] - boxes[rows]) * (right[columns] / total)[:, None]
    # Two opinions confirm a box only as far as they agree on where it is.
    left[rows] = total - np.minimum(left[rows], right[columns]) * (1 - overlap)
    right[columns] = 0
    both = [Detections.of(boxes, left, first.classes), Detections.of(second.boxes, right, second.classes)]
    return suppress(Detections.join(both).above(1e-3), DUPLICATE)


def reinforce(first: Detections, second: Detections, weight: float) -> Detections:
    """The second detector can add to the first's scores and bring boxes of its own, but its silence costs nothing."""
    second = suppress(second, DUPLICATE)
    rows, columns = _pairs(first, second, first.scores, second.scores)
    boxes, scores, support = first.boxes.copy(), first.scores.copy(), weight * second.scores
    pull = support[columns] / (scores[rows] + support[columns])
    boxes[rows] += (second.boxes[columns] - boxes[rows]) * pull[:, None]
    scores[rows] += (1 - scores[rows]) * support[columns]
    support[columns] = 0
    both = [Detections.of(boxes, scores, first.classes), Detections.of(second.boxes, support, second.classes)]
    return suppress(Detections.join(both).above(1e-3), DUPLICATE)


def _pairs(first: Detections, second: Detections, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weighing each box by `left` or `right` keeps a well-placed but worthless one from taking a good one's partner."""
    overlap = iou(first.boxes, second.boxes) * (first.classes[:, None] == second.classes)
    affinity = (overlap > _SAME_OBJECT) * overlap * np.outer(left, right)
    rows, columns = linear_sum_assignment(affinity, maximize=True)
    matched = affinity[rows, columns] > 0
    return rows[matched], columns[matched]


def match(first: Detections, second: Detections, least_overlap: float) -> tuple[np.ndarray, np.ndarray]:
    """The positions in each of the pairs that show one object."""
    overlap = iou(first.boxes, second.boxes) * (first.classes[:, None] == second.classes)
    rows, columns = linear_sum_assignment(overlap * (overlap > least_overlap), maximize=True)
    matched = overlap[rows, columns] > least_overlap
    return rows[matched], columns[matched]


def suppress(found: Detections, overlap: float) -> Detections:
    """Non-maximum suppression within each class. The result is in order of falling score."""
    if not found:
        return found
    boxes, classes = xywh(found.boxes).tolist(), found.classes.tolist()
    return found[np.array(cv2.dnn.NMSBoxesBatched(boxes, found.scores.tolist(), classes, 0, overlap), np.int64)]
