"""What each cell of the specialist's output should say about a crop, and the loss for saying otherwise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from sightloop.adapter.training.specialist.crops import SIDE, Sample
from sightloop.core.boxes import centres, sides
from sightloop.models.specialist.detector import STRIDE

_CELLS = SIDE // STRIDE
_POINTS = (np.stack(np.meshgrid(np.arange(_CELLS), np.arange(_CELLS)), axis=-1).reshape(-1, 2) + 0.5) * STRIDE


class Targets(NamedTuple):
    heat: torch.Tensor
    """(crops, classes, cells): an object's soft label at its centre, falling to 0."""
    counted: torch.Tensor
    """Like `heat`: 0 where the truth is unknown."""
    reaches: torch.Tensor
    """(crops, cells, 4): pixels from the cell to the nearest object's left, top, right and bottom."""


def make_targets(crops: Sequence[Sample], classes: int) -> Targets:
    heat = np.zeros((len(crops), classes, len(_POINTS)), np.float32)
    counted = np.ones_like(heat)
    reaches = np.ones((len(crops), len(_POINTS), 4), np.float32)
    cells = np.arange(len(_POINTS))
    for position, crop in enumerate(crops):
        visible = (crop.boxes[:, :2] < SIDE).all(axis=1) & (crop.boxes[:, 2:] > 0).all(axis=1)
        if not visible.any():
            continue
        seen, labels, kinds = crop.boxes[visible], crop.labels[visible], crop.classes[visible]
        offsets = np.abs(_POINTS - centres(seen)[:, None])
        unknown = np.isnan(labels)
        for kind, inside in zip(kinds[unknown], (offsets < sides(seen)[:, None] / 2 + 2)[unknown], strict=True):
            counted[position, kind, inside.all(axis=1)] = 0
        # The cell that holds the centre has distance 0, so every object has a full peak.
        distance = (np.maximum(offsets - STRIDE / 2, 0) / np.maximum(0.15 * sides(seen), 1.5)[:, None]) ** 2
        nearness = np.exp(-distance.sum(axis=2) / 2) * ~unknown[:, None]
        owner = nearness.argmax(axis=0)
        near = cells[nearness[owner, cells] > 0.05]
        owner = owner[near]
        heat[position, kinds[owner], near] = nearness[owner, near] * labels[owner]
        counted[position, kinds[owner], near] = 1
        reaches[position, near] = (seen[owner] - np.tile(_POINTS[near], 2)) * (-1, -1, 1, 1)
    return Targets(*(torch.from_numpy(array) for array in (heat, counted, reaches)))


def detection_loss(logits: torch.Tensor, reaches: torch.Tensor, targets: Targets) -> torch.Tensor:
    """Quality focal loss, which is the cross-entropy against soft labels with easy cells turned down, plus GIoU."""
    logits = logits.flatten(2)
    entropy = binary_cross_entropy_with_logits(logits, targets.heat, reduction="none")
    scoring = (entropy * (logits.sigmoid() - targets.heat).square() * targets.counted).sum()
    weights = targets.heat.amax(dim=1)
    placing = (_giou_loss(reaches.flatten(2).transpose(1, 2), targets.reaches) * weights).sum()
    return (2 * scoring + placing) / weights.sum().clamp(min=16)


def _giou_loss(one: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    """Of boxes given as reaches from the same point. torchvision's picks boxes out, which a CUDA graph can't."""
    overlap = _area(torch.minimum(one, other))
    union = _area(one) + _area(other) - overlap
    hull = _area(torch.maximum(one, other))
    return 2 - overlap / (union + 1e-7) - union / (hull + 1e-7)


def _area(reaches: torch.Tensor) -> torch.Tensor:
    width, height = (reaches[..., :2] + reaches[..., 2:]).clamp(min=0).unbind(-1)
    return width * height
