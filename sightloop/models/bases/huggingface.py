"""Any Hugging Face object-detection model as a detector."""

import functools
import json
import threading
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sightloop.core.boxes import areas, corners, rescale
from sightloop.core.classes import class_members
from sightloop.core.errors import InputError
from sightloop.core.pictures import resize, size_of
from sightloop.core.types import Detections, Frame, Size
from sightloop.models import runtimes
from sightloop.models.compute import Compute

if TYPE_CHECKING:
    import torch

_LOWEST_SCORE = 0.01


class HuggingFace:
    is_costly = is_trainable = True

    def __init__(self, folder: Path) -> None:
        self.folder, self.labels = folder, _read_labels(folder)

    def input_size(self, frame: Size) -> Size:
        from sightloop.models.bases.huggingface_network import input_size

        return input_size(self.folder, proportions_of(frame), 1)

    def detector(
        self, classes: Sequence[str], zoom: float, compute: Compute, weights: Mapping[str, np.ndarray] | None = None
    ) -> _Detector:
        return _Detector(self, classes, zoom, compute, weights or {})

    def rounded_detector(self, classes: Sequence[str], zoom: float, compute: Compute) -> _Detector:
        """In 8 bits where that is quicker. Only DETR is known to bear it, so any other family stays whole."""
        is_detr = json.loads((self.folder / "config.json").read_bytes()).get("model_type") == "detr"
        return _Detector(self, classes, zoom, compute, {}, allow_int8=is_detr)

    def save(self, folder: Path, zoom: float, weights: Mapping[str, np.ndarray]) -> str:
        from sightloop.models.bases.huggingface_network import save_pretrained

        save_pretrained(self.folder, folder, zoom, weights)
        return "for transformers' AutoModelForObjectDetection and AutoImageProcessor"


def proportions_of(size: Size) -> Fraction:
    """Rounded, so that nearly equal ones share a network."""
    return Fraction(*size).limit_denominator(16)


class _Detector:
    def __init__(
        self,
        model: HuggingFace,
        classes: Sequence[str],
        zoom: float,
        compute: Compute,
        weights: Mapping[str, np.ndarray],
        allow_int8: bool = False,
    ) -> None:
        self._allow_int8 = allow_int8
        self._labels, self._members = model.labels, class_members(model.labels, classes)
        self._folder, self._zoom, self._compute, self._weights = model.folder, zoom, compute, weights
        self._network = functools.lru_cache(maxsize=4)(self._load)
        self._loading = threading.Lock()

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        with self._loading:
            network = self._network(proportions_of(size_of(frame.image)))
        logits, placed = (output[0] for output in network(resize(frame.image, network.size)))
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

    def _load(self, proportions: Fraction) -> runtimes.Network:
        def build() -> tuple[torch.nn.Module, Size]:
            from sightloop.models.bases.huggingface_network import build_network

            return build_network(self._folder, proportions, self._zoom)

        files = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in self._folder.iterdir())
        key = f"huggingface-1 {self._folder} {files} {proportions} {self._zoom}"
        graph = runtimes.Graph(key, build, weights=self._weights, allow_int8=self._allow_int8)
        return runtimes.load(graph, self._compute)


def _read_labels(folder: Path) -> list[str]:
    """The model's class names in lower case, in the order of its outputs."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
        if not all(name.endswith("ForObjectDetection") for name in config.get("architectures") or ()):
            raise InputError(f"the base is a {config['architectures'][0]}, not an object-detection model")
        names = {int(position): name.lower() for position, name in config["id2label"].items()}
    except ValueError, KeyError, AttributeError:
        raise InputError(f"{folder / 'config.json'} doesn't list the model's classes under id2label") from None
    return [names.get(position, "n/a") for position in range(len(names))]
