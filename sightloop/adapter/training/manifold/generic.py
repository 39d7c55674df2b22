"""The generic detector: a linear SVM on HOG, trained from labelled stills with hard-negative mining."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from sklearn.svm import LinearSVC

from sightloop.adapter.training.stills import Stills
from sightloop.core.boxes import areas, as_boxes, intersections, iou, rescale, xywh
from sightloop.core.errors import InputError
from sightloop.core.pictures import fit_within, resize, size_of
from sightloop.core.types import Box, Region
from sightloop.models.bases.hog import BLOCK, Window
from sightloop.models.bases.sliding_window import Classifier, Layer, to_checkpoint
from sightloop.storage.checkpoints import write_checkpoint

_MOST_PICTURES = 800
_MOST_OBJECTS = 1500
_FEWEST_OBJECTS = 10
_OBJECT_WEIGHT = 2
"""In the SVM. With less, and few pictures, hardly a window of a new scene is positive."""
_MINED_SIDE = 416
_NEGATIVES = 25
"""From each picture, at each pass."""
_HARD = -1.1
"""A negative whose margin is above this is inside the SVM's own, or nearly, and so worth training on."""


@dataclass(frozen=True, eq=False)
class Source:
    """One class's generic classifier, and the patches that it was trained on."""

    classifier: Classifier
    features: np.ndarray
    positive: np.ndarray


@dataclass(frozen=True, eq=False)
class _Picture:
    grey: np.ndarray
    objects: np.ndarray
    crowds: np.ndarray


def write_generic(path: Path, stills: Stills, classes: Sequence[str], progress: Callable[[float], None]) -> None:
    classifiers = [
        train_generic(stills, at, lambda share, at=at: progress((at + share) / len(classes))).classifier  # type: ignore[misc]
        for at in range(len(classes))
    ]
    write_checkpoint(path, to_checkpoint("hog", classifiers, classes))


def train_generic(stills: Stills, class_id: int, progress: Callable[[float], None]) -> Source:
    """The same stills give the same result."""
    random = np.random.default_rng(0)
    boxes = [_objects(stills.regions(at), class_id) for at in range(len(stills))]
    every = as_boxes(box for each in boxes for box in each)
    every = every[areas(every) >= 16]
    if len(every) < _FEWEST_OBJECTS:
        raise InputError(f"the source images must show at least {_FEWEST_OBJECTS} objects of each class")
    window, order = Window.fitting(every), random.permutation(len(stills)).tolist()
    patches, pictures = list[np.ndarray](), []
    for at in [at for at in order if boxes[at]][:_MOST_PICTURES] + [at for at in order if not boxes[at]][:200]:
        progress(0)
        grey, objects = cv2.cvtColor(stills.frame(at).image, cv2.COLOR_RGB2GRAY), as_boxes(boxes[at])
        patches += [window.cut(grey, box) for box in objects[areas(objects) >= 16][: _MOST_OBJECTS - len(patches)]]
        crowds = as_boxes(r.box for r in stills.regions(at) if r.class_id == class_id and not r.label)
        fractions = (rescale(each, size_of(grey), (1, 1)) for each in (objects, crowds))
        pictures.append(_Picture(resize(grey, fit_within(size_of(grey), _MINED_SIDE)), *fractions))
    patches += [patch[:, ::-1] for patch in patches]
    positives = window.describe(patches)

    # A classifier of random weights picks the first negatives at random.
    layer = random.normal(size=np.prod(window.blocks) * BLOCK).astype(np.float32) / 100, np.ones(1, np.float32)
    classifier, found = Classifier(window, layer), [positives]
    for number, part in enumerate((pictures[::6], pictures[::2], pictures[1::2])):
        for done, picture in enumerate(part):
            progress((number + done / len(part)) / 3)
            found.append(_negatives(classifier, picture, random))
        features = np.concatenate(found)
        if len(features) == len(positives):
            raise InputError("the source images must show some background too: give whole pictures, not crops")
        positive = np.arange(len(features)) < len(positives)
        classifier = Classifier(window, fit_svm(features, positive, np.where(positive, _OBJECT_WEIGHT, 1)))
    return Source(classifier, features, positive)


def _objects(regions: Sequence[Region], class_id: int) -> list[Box]:
    return [region.box for region in regions if region.class_id == class_id and region.label]


def fit_svm(features: np.ndarray, positive: np.ndarray, weights: np.ndarray | None = None) -> Layer:
    """For hundreds of features or more, which vary about as much in all as HOG does. A low cost stops overfitting."""
    svm = LinearSVC(C=0.01, loss="hinge", intercept_scaling=10, tol=0.05, max_iter=300, random_state=0)
    return _fitted(svm, features, positive, weights)


def fit_default_svm(features: np.ndarray, positive: np.ndarray) -> Layer:
    """With LIBLINEAR's usual cost and loss, which suit a few dozen features."""
    return _fitted(LinearSVC(intercept_scaling=10, random_state=0), features, positive, None)


def _fitted(svm: LinearSVC, features: np.ndarray, positive: np.ndarray, weights: np.ndarray | None) -> Layer:
    with warnings.catch_warnings(action="ignore"):
        svm.fit(features, positive, sample_weight=weights)
    return svm.coef_[0].astype(np.float32), svm.intercept_.astype(np.float32)


def _negatives(classifier: Classifier, picture: _Picture, random: np.random.Generator) -> np.ndarray:
    # Where some objects are labelled, others may not be. Upside down, those no longer look like the class.
    upturned = len(picture.objects) and random.random() < 0.5
    windows = classifier.propose(cv2.flip(picture.grey, 0) if upturned else picture.grey, 1, most=200)
    boxes = windows.boxes[:, [0, 3, 2, 1]] * (1, -1, 1, -1) + (0, 1, 0, 1) if upturned else windows.boxes
    clear = ~(iou(boxes, picture.objects) > 0.2).any(axis=1) & ~intersections(boxes, picture.crowds).any(axis=1)
    margins = np.where(clear, windows.margins - _HARD, 0).tolist()
    distinct = np.array(cv2.dnn.NMSBoxes(xywh(1000 * boxes).tolist(), margins, 0, 0.5), np.int64)
    return windows.features[distinct[:_NEGATIVES]]
