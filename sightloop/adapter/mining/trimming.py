"""Narrowing the base's boxes to what differs from the background. It boxes small, faint objects too widely."""

from dataclasses import replace

import numpy as np

from sightloop.core.boxes import window
from sightloop.core.types import Detections
from sightloop.serving.background import NOVEL, Foreground

_MOST_TRIMMED = 0.12
"""Of a box's width, on each side, since a part of an object may look like what is behind it."""
_EMPTY_COLUMN = 0.15
"""A column is empty if it has less foreground than this share of the box's fullest."""


def trim_sides(found: Detections, foreground: Foreground) -> Detections:
    """Boxes that hold too little foreground stay as they are, and so do all tops and bottoms."""
    mask, boxes = foreground.mask, found.boxes.copy()
    scale = np.divide(mask.shape[::-1], foreground.size)
    for box in boxes:
        rows, columns = window(box * np.tile(scale, 2))
        patch = mask[rows, columns]
        if not patch.size or patch.mean() < NOVEL:
            continue
        fullness = patch.mean(axis=0)
        occupied = columns.start + np.flatnonzero(fullness > _EMPTY_COLUMN * fullness.max())
        most = _MOST_TRIMMED * (box[2] - box[0])
        box[0] = np.clip(occupied[0] / scale[0], box[0], box[0] + most)
        box[2] = np.clip((occupied[-1] + 1) / scale[0], box[2] - most, box[2])
    return replace(found, boxes=boxes)
