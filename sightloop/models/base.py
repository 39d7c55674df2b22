"""The generic detector, of whichever family, which looks at a frame in two ways."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from sightloop.boxes import mirror
from sightloop.errors import InputError
from sightloop.models import hub
from sightloop.models.detector import Detector
from sightloop.models.huggingface import HuggingFace
from sightloop.models.sliding_window import HogBase
from sightloop.models.yunet import YuNet
from sightloop.types import Checkpoint, Detections, Frame

if TYPE_CHECKING:
    from sightloop.models.faster_rcnn import FasterRcnn

_SMALL_FRAME = 400
"""Pixels on the shorter side."""


@dataclass(frozen=True)
class Base:
    published: Detector
    second_look: Detector
    """Mirrored, at another size. No one input size suits every scene, and false alarms seldom survive both looks."""


def open_base(name: str) -> HuggingFace | FasterRcnn | YuNet | HogBase:
    """Each has `labels`, its classes in lower case, and makes a `detector` at any zoom of its published input size."""
    path = Path(name).expanduser()
    if path.suffix in (".onnx", ".pth", ".pt", ".safetensors") and not path.exists():
        raise InputError(f"no such file: the base {name}")
    if path.is_file() and path.suffix == ".onnx":
        return YuNet(path)
    if path.is_file() and path.suffix == ".safetensors":
        return HogBase(path)
    if path.is_file() or re.fullmatch(r"FasterRCNN_\w+(\.\w+)?", name):
        from sightloop.models.faster_rcnn import FasterRcnn

        return FasterRcnn(name)
    folder = hub.locate(name)
    # Beside each release lie its quantised copies, whose names are longer.
    faces = max(folder.glob(hub.YUNET), key=lambda file: (-len(file.name), file.name), default=None)
    return YuNet(faces) if faces else HuggingFace(folder)


def load_base(name: str, classes: Sequence[str], threads: int = 0) -> Base:
    """Quick: each look is loaded when it is first used."""
    model = open_base(name)
    return Base(
        model.detector(classes, 1.0, threads),
        _SecondLook(*(model.detector(classes, zoom, threads) for zoom in (0.6, 1.2))),
    )


def with_mirror(detector: Detector) -> Base:
    """For a detector whose input size isn't ours to choose."""
    return Base(detector, _SecondLook(detector, detector))


def load_finetuned(checkpoint: Checkpoint, threads: int = 0) -> Detector:
    settings = checkpoint.settings
    model = open_base(settings["base"])
    assert not isinstance(model, YuNet | HogBase)
    return model.detector(settings["classes"], settings["zoom"], threads, checkpoint.weights)


class _SecondLook:
    """The published size blurs a small frame by enlarging it, and loses the distant objects of any other."""

    def __init__(self, smaller: Detector, larger: Detector) -> None:
        self._smaller, self._larger = smaller, larger

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        detector = self._smaller if min(frame.image.shape[:2]) < _SMALL_FRAME else self._larger
        found = detector.detect(replace(frame, image=cv2.flip(frame.image, 1)))
        return replace(found, boxes=mirror(found.boxes, frame.size[0]))
