"""Making one threshold serve every model: finding where a model's scores part right from wrong, and moving that."""

from dataclasses import replace

import numpy as np

from sightloop.core.deployment import THRESHOLD
from sightloop.core.precision import Curve
from sightloop.core.types import Detections

_CHOICES = 1 / (1 + np.exp(-np.linspace(-1.5, 5, 27)))
"""From 0.18 to 0.993, closer together where a detector's scores crowd."""
_NOISE = 0.01


def parting_score(curve: Curve) -> float:
    """Of the thresholds that tie for the best F1, the nearest to the usual one."""
    f1 = np.r_[0, 2 * curve.precision * curve.recall / np.maximum(curve.precision + curve.recall, 1e-9)]
    reached = f1[np.searchsorted(-curve.scores, -_CHOICES, side="right")]
    ties = _CHOICES[reached >= reached.max() - _NOISE]
    return round(float(ties[np.argmin(abs(ties - THRESHOLD))]), 3)


def calibrate(found: Detections, thresholds: np.ndarray) -> Detections:
    """`thresholds` has one score a class. The order within a class is kept, and so is its AP."""
    parting = thresholds[found.classes]
    below = found.scores * THRESHOLD / parting
    above = 1 - (1 - found.scores) * (1 - THRESHOLD) / (1 - parting)
    return replace(found, scores=np.where(found.scores < parting, below, above))
