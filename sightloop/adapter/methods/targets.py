"""What each cell of the specialist's output should say about a crop, and the loss for saying otherwise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torchvision.ops import generalized_box_iou_loss

from sightloop.adapter.methods.crops import SIDE, Sample
from sightloop.boxes import centres, sides
from sightloop.models.specialist import STRIDE

_CELLS = SIDE // STRIDE
_POINTS = (np.stack(np.meshgrid(np.arange(_CELLS), np.arange(_CELLS)), axis=-1).reshape(-1, 2) + 0.5) * STRIDE


class Targets(NamedTuple):
    heat: torch.Tensor
    """(crops, classes, cells): an object's soft label at its centre, falling to 0."""
    counted: torch.Tensor
    """Like `heat`: 0 where the truth is unknown."""
    boxes: torch.Tensor
    """(crops, cells, 4): the nearest object, relative to the cell."""


def make_targets(crops: Sequence[Sample], classes: int, device: str) -> Targets:
    heat = np.zeros((len(crops), classes, len(_POINTS)), np.float32)
    counted = np.ones_like(heat)
    boxes = np.ones((len(crops), len(_POINTS), 4), np.float32)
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
        boxes[position, near] = seen[owner] - np.tile(_POINTS[near], 2)
    return Targets(*(torch.from_numpy(array).to(device) for array in (heat, counted, boxes)))


def detection_loss(logits: torch.Tensor, reaches: torch.Tensor, targets: Targets) -> torch.Tensor:
    """Quality focal loss, which is the cross-entropy against soft labels with easy cells turned down, plus GIoU."""
    logits = logits.flatten(2)
    entropy = binary_cross_entropy_with_logits(logits, targets.heat, reduction="none")
    scoring = (entropy * (logits.sigmoid() - targets.heat).square() * targets.counted).sum()
    weights = targets.heat.amax(dim=1)
    near = weights > 0
    predicted = reaches.flatten(2).transpose(1, 2)[near] * reaches.new_tensor([-1, -1, 1, 1])
    placing = (generalized_box_iou_loss(predicted, targets.boxes[near]) * weights[near]).sum()
    return (2 * scoring + placing) / weights.sum().clamp(min=16)
