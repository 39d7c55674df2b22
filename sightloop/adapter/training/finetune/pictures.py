"""Whole pictures for fine-tuning, each zoomed, moved and perhaps flipped onto a canvas of one size."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch

from sightloop.adapter.training.stills import Stills
from sightloop.core.batch import Example
from sightloop.core.boxes import areas, as_boxes, mirror, rescale
from sightloop.core.pictures import decompress, resize, size_of
from sightloop.core.types import Frame, Region, Size

NUDGE = 0.05


class Picture(NamedTuple):
    image: torch.Tensor
    """(height, width, 3) bytes."""
    boxes: torch.Tensor
    """Of the objects, in the canvas's pixels."""
    classes: torch.Tensor
    labels: torch.Tensor
    ignored: torch.Tensor
    """Boxes of the areas that teach nothing."""


def draw(pool: Sequence[Example] | Stills, canvas: Size, seed: Sequence[int], roam: float = NUDGE) -> Picture:
    """`roam` is the furthest that it is moved, as a share of the canvas."""
    random = np.random.default_rng(seed)
    position = int(random.integers(len(pool)))
    if isinstance(pool, Stills):
        frame = pool.frame(position)
        fitted = np.multiply(frame.size, np.divide(canvas, frame.size).min())
        return _place(frame, pool.regions(position), fitted, canvas, roam, random)
    example = pool[position]
    # As when it is served, a camera's frame is stretched to the canvas whatever their proportions.
    return _place(
        Frame(decompress(example.jpeg), example.size), example.regions, np.array(canvas), canvas, roam, random
    )


def _place(
    frame: Frame, regions: Sequence[Region], fitted: np.ndarray, canvas: Size, roam: float, random: np.random.Generator
) -> Picture:
    regions = [region for region in regions if region.label != 0]
    size = np.maximum(np.round(fitted * np.exp(random.uniform(-0.15, 0.15))), 1).astype(int)
    shift = np.round((canvas - size) * random.random(2) + random.uniform(-roam, roam, 2) * canvas)
    image = resize(frame.image, (int(size[0]), int(size[1])))
    whole = rescale(as_boxes(region.box for region in regions), frame.size, size_of(image)) + np.tile(shift, 2)
    image = cv2.warpAffine(image, np.c_[np.eye(2), shift], canvas)
    if random.random() < 0.5:
        image, whole = cv2.flip(image, 1), mirror(whole, canvas[0])

    boxes = rescale(whole, canvas, canvas).astype(np.float32)
    labels = np.array([region.label or 0 for region in regions], np.float32)
    classes = np.array([region.class_id for region in regions], np.int64)
    taught = (labels > 0) & (areas(boxes) > 0.6 * areas(whole) + 1)
    arrays = image, boxes[taught], classes[taught], labels[taught], boxes[~taught & (areas(boxes) > 0)]
    return Picture(*map(torch.from_numpy, arrays))
