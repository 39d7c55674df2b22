"""Making one threshold serve every model: finding where a model's scores part right from wrong, and moving that."""

from dataclasses import replace

import numpy as np

from sightloop.core.deployment import THRESHOLD
from sightloop.core.types import Detections


def calibrate(found: Detections, thresholds: np.ndarray) -> Detections:
    """`thresholds` has one score a class. The order within a class is kept, and so is its AP."""
    parting = thresholds[found.classes]
    below = found.scores * THRESHOLD / parting
    above = 1 - (1 - found.scores) * (1 - THRESHOLD) / (1 - parting)
    return replace(found, scores=np.where(found.scores < parting, below, above))
