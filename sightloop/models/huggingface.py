"""Any Hugging Face object-detection model as a detector."""

import functools
import threading
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from sightloop.boxes import areas, corners, rescale
from sightloop.models import hub, runtime
from sightloop.pictures import resize
from sightloop.types import Detections, Frame, Size

if TYPE_CHECKING:
    import torch

_LOWEST_SCORE = 0.01


class HuggingFaceDetector:
    """`zoom` scales the model's published input size, and `mirror` shows it the frame flipped."""

    def __init__(
        self, folder: Path, classes: Sequence[str], *, zoom: float = 1.0, mirror: bool = False, threads: int = 0
    ) -> None:
        self._labels = hub.read_labels(folder)
        self._members = hub.class_members(self._labels, classes)
        self._folder, self._zoom, self._mirror, self._threads = folder, zoom, mirror, threads
        self._network = functools.lru_cache(maxsize=4)(self._load)
        self._loading = threading.Lock()

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        height, width, _ = frame.image.shape
        with self._loading:
            # Nearly equal proportions share one network.
            network = self._network(Fraction(width, height).limit_denominator(16))
        image = resize(frame.image, network.size)
        logits, placed = (output[0] for output in network(cv2.flip(image, 1) if self._mirror else image))
        if self._mirror:
            placed[:, 0] = 1 - placed[:, 0]
        boxes = rescale(corners(placed[:, :2], placed[:, 2:]), (1, 1), frame.size)
        scores = self._class_scores(logits)
        queries, classes = np.nonzero((scores >= _LOWEST_SCORE) & (areas(boxes) > 0)[:, None])
        return Detections.of(boxes[queries], scores[queries, classes], classes)

    def _class_scores(self, logits: np.ndarray) -> np.ndarray:
        """(queries, wanted classes). A softmax head has one more output than labels, for "no object"."""
        if logits.shape[1] > len(self._labels):
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            scores = np.stack([odds[:, group].sum(axis=1) for group in self._members], axis=1)
            return np.minimum(scores / odds.sum(axis=1, keepdims=True), 1)
        best = np.stack([logits[:, group].max(axis=1) for group in self._members], axis=1)
        return (1 + np.tanh(best / 2)) / 2

    def _load(self, proportions: Fraction) -> runtime.Network:
        def build() -> tuple["torch.nn.Module", Size]:
            from sightloop.models.huggingface_network import build_network

            return build_network(self._folder, proportions, self._zoom)

        files = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in self._folder.iterdir())
        key = f"huggingface-1 {self._folder} {files} {proportions} {self._zoom}"
        return runtime.load(runtime.Graph(key, build), self._threads)
