"""A very small detector for one camera, which sees the frame and that camera's background."""

from typing import TYPE_CHECKING

import numpy as np

from sightloop.core.boxes import iou, rescale
from sightloop.core.pictures import resize, resized
from sightloop.core.types import Checkpoint, Detections, Frame, Size
from sightloop.models import runtimes
from sightloop.models.compute import CPU, Compute
from sightloop.models.fusion import suppress

if TYPE_CHECKING:
    import torch

ARCHITECTURE = 2
"""That of new versions."""
STRIDE = 8
SAME_OBJECT, AGREEING = 0.55, 0.6
"""Overlaps from which one cell's box suppresses another's, and from which it is averaged into it."""
MOST_CELLS = 1000
"""Suppression costs the square of their number, so only the highest-scoring go into it."""
LOWEST_LOGIT = -3.0
"""A score of about 0.05. The focal loss stops pushing empty cells down a little below that."""


def architecture_of(checkpoint: Checkpoint) -> int:
    return int(checkpoint.settings.get("architecture", 1))


def graph_of(checkpoint: Checkpoint) -> runtimes.Graph:
    classes, (width, height) = checkpoint.settings["classes"], checkpoint.settings["size"]

    def build() -> tuple[torch.nn.Module, Size]:
        from sightloop.models.specialist.network import network_of

        return network_of(checkpoint), (width, height)

    key, peaks = f"specialist-4 {classes} {width} {height}", checkpoint.settings.get("peaks", ())
    return runtimes.Graph(key, build, 2, checkpoint.weights, peaks, small=True)


class Specialist:
    def __init__(self, checkpoint: Checkpoint, compute: Compute = CPU) -> None:
        self._network = runtimes.load(graph_of(checkpoint), compute)
        self.size = self._network.size
        self._resized: tuple[np.ndarray, np.ndarray] | None = None

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        size = self.size
        image = resized(frame, size)
        if background is None:
            background = image
        kept = self._resized  # Read once, since other threads may be detecting too.
        if kept is None or kept[0] is not background:
            kept = self._resized = background, resize(background, size)
        logits, reaches = (output[0] for output in self._network(image, kept[1]))

        cells = np.flatnonzero(logits > LOWEST_LOGIT)
        cells = cells[np.argsort(-logits.flat[cells])[:MOST_CELLS]]
        classes, rows, columns = np.unravel_index(cells, logits.shape)
        points = (np.stack([columns, rows, columns, rows], axis=1) + 0.5) * STRIDE
        boxes = rescale(points + reaches[:, rows, columns].T * (-1, -1, 1, 1), size, frame.size)
        return _vote(Detections.of(boxes, 1 / (1 + np.exp(-logits.flat[cells])), classes))


def _vote(cells: Detections) -> Detections:
    """One box an object, averaged over the cells that agree on it."""
    kept = suppress(cells, SAME_OBJECT)
    votes = (iou(kept.boxes, cells.boxes) > AGREEING) * (kept.classes[:, None] == cells.classes) * cells.scores**2
    totals = votes.sum(axis=1)
    return Detections.of(votes @ cells.boxes / np.maximum(totals, 1e-9)[:, None], kept.scores, kept.classes)[totals > 0]
