"""The generic detector, of whichever family, which looks at a frame in two ways."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from sightloop.core.boxes import mirror
from sightloop.core.errors import InputError
from sightloop.core.types import Checkpoint, Detections, Frame
from sightloop.models.bases import hub
from sightloop.models.bases.huggingface import HuggingFace
from sightloop.models.bases.sliding_window import HogBase
from sightloop.models.bases.yunet import YuNet
from sightloop.models.compute import CPU, Compute
from sightloop.models.detector import Detector

if TYPE_CHECKING:
    from sightloop.models.bases.faster_rcnn import FasterRcnn

_ZOOMS = (0.44, 0.6, 1.0, 1.2)
"""Of the published input size."""
_SMALL_FRAME = 400
"""Pixels on the shorter side."""


@dataclass(frozen=True)
class CheaperLooks:
    """What learning uses of a costly base. Each runs in 8 bits where that is quicker."""

    quick: Detector
    """Mirrored, and small."""
    medium: Detector
    """A little larger than that."""
    full: Detector
    """At the published size."""
    streams: int = 1
    """How many frames each can look at at once."""


@dataclass(frozen=True)
class Base:
    published: Detector
    second_look: Detector
    """Mirrored, at another size. No one input size suits every scene, and false alarms seldom survive both looks."""
    cheaper_looks: CheaperLooks | None = None
    """None for a base that the teacher can afford to show every keyframe twice."""

    @property
    def quick_look(self) -> Detector:
        return self.cheaper_looks.quick if self.cheaper_looks else self.published


def open_base(name: str) -> HuggingFace | FasterRcnn | YuNet | HogBase:
    """Each family makes a `detector` at any zoom of its published input size, and has `labels` in lower case.

    One that `is_costly` gets the teacher's cheaper looks. One that `is_trainable` has a student in `training.finetune`.
    """
    path = Path(name).expanduser()
    if path.suffix in (".onnx", ".pth", ".pt", ".safetensors") and not path.exists():
        raise InputError(f"no such file: the base {name}")
    if path.is_file() and path.suffix == ".onnx":
        return YuNet(path)
    if path.is_file() and path.suffix == ".safetensors":
        return HogBase(path)
    if path.is_file() or re.fullmatch(r"FasterRCNN_\w+(\.\w+)?", name):
        from sightloop.models.bases.faster_rcnn import FasterRcnn

        return FasterRcnn(name)
    folder = hub.locate(name)
    # Beside each release lie its quantised copies, whose names are longer.
    faces = max(folder.glob(hub.YUNET), key=lambda file: (-len(file.name), file.name), default=None)
    return YuNet(faces) if faces else HuggingFace(folder)


def load_base(name: str, classes: Sequence[str], compute: Compute = CPU) -> Base:
    """Quick: each look is loaded when it is first used. Streams are for the teacher, who has many frames at hand."""
    model = open_base(name)
    published = model.detector(classes, 1.0, replace(compute, streams=1))
    looks: list[Detector]
    if isinstance(model, HuggingFace) and not compute.on_gpu:
        looks, streams = [model.rounded_detector(classes, zoom, compute) for zoom in _ZOOMS], compute.streams
    else:
        looks = [published if zoom == 1 else model.detector(classes, zoom, compute) for zoom in _ZOOMS]
        streams = compute.streams if compute.on_gpu else 1
    smallest, small, full, large = looks
    cheaper = CheaperLooks(_Mirrored(smallest, small), small, full, streams) if model.is_costly else None
    return Base(published, _Mirrored(small, large), cheaper)


def with_mirror(detector: Detector) -> Base:
    """For a detector whose input size isn't ours to choose."""
    return Base(detector, _Mirrored(detector, detector))


def load_finetuned(checkpoint: Checkpoint, compute: Compute = CPU) -> Detector:
    settings = checkpoint.settings
    model = open_base(settings["base"])
    assert not isinstance(model, YuNet | HogBase)
    return model.detector(settings["classes"], settings["zoom"], compute, checkpoint.weights)


def is_small(frame: Frame) -> bool:
    """Whether the published size would blur it by enlarging it."""
    return min(frame.image.shape[:2]) < _SMALL_FRAME


class _Mirrored:
    """Looks at the frame's mirror image, with one detector for small frames and another for the rest."""

    def __init__(self, for_small_frames: Detector, for_others: Detector) -> None:
        self._for_small_frames, self._for_others = for_small_frames, for_others

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        detector = self._for_small_frames if is_small(frame) else self._for_others
        found = detector.detect(replace(frame, image=cv2.flip(frame.image, 1)))
        return replace(found, boxes=mirror(found.boxes, frame.size[0]))
