"""Linear SVMs on HOG as a detector: the generic one, and with a second stage, a scene's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from sightloop.core.boxes import areas, intersections, iou, rescale
from sightloop.core.classes import class_members
from sightloop.core.codec import from_parts, to_parts
from sightloop.core.errors import InputError
from sightloop.core.pictures import size_of
from sightloop.core.types import Checkpoint, Detections, Frame
from sightloop.models.bases import hog
from sightloop.models.bases.perspective import Perspective
from sightloop.models.compute import Compute
from sightloop.models.fusion import suppress
from sightloop.storage.checkpoints import method_of, read_checkpoint

_SHORTER_SIDE = (576, 720)
"""A picture is brought within these for its finest level, so a small one shows objects smaller than the window."""
_MOST_ENLARGEMENT = 3
_LOWEST_MARGIN = -1.5
_MOST_WINDOWS = 600

Layer = tuple[np.ndarray, np.ndarray]
"""Weights and biases."""


@dataclass(frozen=True, eq=False)
class Windows:
    boxes: np.ndarray
    """In fractions of the picture."""
    margins: np.ndarray
    features: np.ndarray


@dataclass(frozen=True, eq=False)
class Classifier:
    """For one class."""

    window: hog.Window
    generic: Layer
    """What scans the picture: the generic SVM, or a linear likeness of the scene's."""
    encoder: tuple[Layer, ...] = ()
    """With tanh after each."""
    scene: Layer | None = None
    """An SVM on what the encoder gives. It sees only the scan's best windows, since it costs far more."""
    generic_share: float = 0.0
    perspective: Perspective | None = None

    def propose(self, grey: np.ndarray, largest: float, most: int = _MOST_WINDOWS) -> Windows:
        window, (weights, bias) = self.window, self.generic
        levels = list(hog.pyramid(grey, largest, window))
        margins = [level.scores(window, weights).ravel() + bias for level in levels]
        joined = np.concatenate([np.full(most, _LOWEST_MARGIN), *margins])
        lowest = np.partition(joined, -most)[-most]
        parts = [(np.zeros((0, 4)), np.zeros(0), np.zeros((0, len(weights)), np.float32))]
        for level, each in zip(levels, margins, strict=True):
            places = np.flatnonzero(each > lowest)
            boxes = level.boxes(window, places) / np.tile(size_of(grey), 2)
            parts.append((boxes, each[places], level.features(window, places)))
        return Windows(*map(np.concatenate, zip(*parts, strict=True)))

    def encode(self, features: np.ndarray) -> np.ndarray:
        for weights, biases in self.encoder:
            features = np.tanh(features @ weights + biases)
        return features

    def margins(self, windows: Windows) -> np.ndarray:
        margins = windows.margins
        if self.scene:
            own = self.encode(windows.features) @ self.scene[0] + self.scene[1]
            margins = own + self.generic_share * (margins - own)
        return margins - self.perspective.doubt(windows.boxes) if self.perspective else margins


def finest_scale(grey: np.ndarray) -> float:
    return min(float(np.clip(min(grey.shape), *_SHORTER_SIDE)) / min(grey.shape), _MOST_ENLARGEMENT)


def merge(boxes: np.ndarray, margins: np.ndarray, class_id: int = 0) -> Detections:
    """One box an object, averaged over the windows around it. A box mostly inside a better one is a part of that."""
    # OpenCV's suppression needs boxes of some pixels.
    windows = Detections.of(1000 * boxes, (1 + np.tanh(margins)) / 2, np.full(len(boxes), class_id))
    kept = suppress(windows, 0.3)
    votes = (iou(kept.boxes, windows.boxes) > 0.5) * np.exp(3 * (margins - margins.max(initial=0)))
    merged = votes @ boxes / votes.sum(axis=1, keepdims=True)
    inside = intersections(merged, merged) > 0.7 * np.minimum.outer(areas(merged), areas(merged))
    return Detections.of(merged, kept.scores, kept.classes)[~np.triu(inside, 1).any(axis=0)]


def to_checkpoint(method: str, classifiers: Sequence[Classifier], classes: Sequence[str]) -> Checkpoint:
    weights = {str(at): np.frombuffer(part, np.uint8) for at, part in enumerate(to_parts(classifiers))}
    return Checkpoint(method, weights, {"classes": list(classes)})


def classifiers_of(checkpoint: Checkpoint) -> list[Classifier]:
    return from_parts([checkpoint.weights[str(at)].data for at in range(len(checkpoint.weights))], list[Classifier])


class SlidingWindow:
    def __init__(self, classifiers: Sequence[Classifier], zoom: float = 1.0) -> None:
        """Every size is searched already, so a `zoom` only moves the pyramid's levels to lie between the usual ones."""
        self._classifiers, self._zoom = classifiers, 1 if zoom == 1 else hog.STEP**-0.5

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        grey, parts = cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY), []
        for class_id, classifier in enumerate(self._classifiers):
            windows = classifier.propose(grey, finest_scale(grey) * self._zoom)
            parts.append(merge(windows.boxes, classifier.margins(windows), class_id))
        found = Detections.join(parts)
        return Detections.of(rescale(found.boxes, (1, 1), frame.size), found.scores, found.classes)


class HogBase:
    is_costly = is_trainable = False

    def __init__(self, path: Path) -> None:
        if method_of(path) not in ("hog", None):
            raise InputError(f"{path} is a trained version and not a base; use its run with --run")
        checkpoint = read_checkpoint(path)
        self.labels, self._classifiers = checkpoint.settings["classes"], classifiers_of(checkpoint)

    def classifiers(self, classes: Sequence[str]) -> list[Classifier]:
        return [self._classifiers[members[0]] for members in class_members(self.labels, classes)]

    def detector(self, classes: Sequence[str], zoom: float, compute: Compute) -> SlidingWindow:
        return SlidingWindow(self.classifiers(classes), zoom)
