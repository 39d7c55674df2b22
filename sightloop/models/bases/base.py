"""The generic detector, of whichever family, which looks at a frame in two ways."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from sightloop.core.errors import InputError
from sightloop.core.types import Checkpoint
from sightloop.models.bases import hub
from sightloop.models.bases.huggingface import HuggingFace
from sightloop.models.bases.sliding_window import HogBase
from sightloop.models.bases.transforms import BySize, Mirrored, WithDifference, ZoomedOut
from sightloop.models.bases.yunet import YuNet
from sightloop.models.compute import CPU, Compute
from sightloop.models.detector import Detector

if TYPE_CHECKING:
    from sightloop.models.bases.faster_rcnn import FasterRcnn
    from sightloop.models.bases.onnx_file import OnnxBase

_ZOOMS = (0.44, 0.6, 1.0, 1.2)
"""Of the published input size."""
_NAMES_MARK = ".onnx#"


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
    """Mirrored, at another size. No one input size suits every scene, and false alarms seldom survive both looks.

    A costly base's also uses the background, if it is given one.
    """
    cheaper_looks: CheaperLooks | None = None
    """None for a base that the teacher can afford to show every keyframe twice."""
    glance: Detector | None = None
    """A costly base at its smallest size, for a live camera whose objects won't wait."""
    scout: Detector | None = None
    """Only tells the teacher which keyframes deserve a second look. It may raise `DetectorTimeout`."""

    @property
    def quick_look(self) -> Detector:
        return self.cheaper_looks.quick if self.cheaper_looks else self.published


def with_class_names(name: str, class_names: Sequence[str]) -> str:
    """An ONNX file's name as a run stores it, so that later commands need no configuration to know its classes."""
    if class_names and not name.endswith(".onnx"):
        raise InputError(f"class names can be given only for an ONNX file, and {name} has its own")
    return f"{name}#{','.join(class_names)}" if class_names else name


def split_class_names(name: str) -> tuple[str, list[str]]:
    """Undoes `with_class_names`."""
    stem, mark, class_names = name.partition(_NAMES_MARK)
    return (f"{stem}.onnx", class_names.split(",")) if mark else (name, [])


def open_base(name: str) -> HuggingFace | FasterRcnn | OnnxBase | YuNet | HogBase:
    """Each family makes a `detector` at any zoom of its published input size, and has `labels` in lower case.

    One that `is_costly` gets the teacher's cheaper looks. One that `is_trainable` has a student in `training.finetune`.
    """
    name, class_names = split_class_names(name)
    path = Path(name).expanduser()
    if path.suffix in (".onnx", ".pth", ".pt", ".safetensors") and not path.exists():
        raise InputError(f"no such file: {name}")
    if path.is_file() and path.suffix == ".onnx":
        from sightloop.models.bases.onnx_file import OnnxBase, OnnxFile

        file = OnnxFile(path)
        return YuNet(path) if YuNet.OUTPUT in file.output_names else OnnxBase(file, class_names)
    if path.is_file() and path.suffix == ".safetensors":
        return HogBase(path)
    if path.is_file() or re.fullmatch(r"FasterRCNN_\w+(\.\w+)?", name):
        from sightloop.models.bases.faster_rcnn import FasterRcnn

        return FasterRcnn(name)
    folder = hub.locate(name)
    # Beside each release lie its quantised copies, whose names are longer.
    faces = max(folder.glob(hub.YUNET), key=lambda file: (-len(file.name), file.name), default=None)
    return YuNet(faces) if faces else HuggingFace(folder)


def open_trainable(name: str) -> HuggingFace | FasterRcnn:
    model = open_base(name)
    assert model.is_trainable
    return cast("HuggingFace | FasterRcnn", model)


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
    if not model.is_costly:
        return Base(published, Mirrored(BySize(small, large)))
    cheaper = CheaperLooks(Mirrored(BySize(smallest, small)), small, full, streams)
    return Base(published, WithDifference(Mirrored(small), cheaper.quick), cheaper, smallest)


def with_second_look(function: Detector) -> Base:
    """For a program's own function, which may count on the size of its pictures."""
    _, small, _, large = _ZOOMS
    for_small_frames, for_others = (ZoomedOut(function, zoom, keep_size=True) for zoom in (small, 1 / large))
    return Base(function, Mirrored(BySize(for_small_frames, for_others)))


def load_finetuned(checkpoint: Checkpoint, compute: Compute = CPU) -> Detector:
    settings = checkpoint.settings
    model = open_trainable(settings["base"])
    return model.detector(settings["classes"], settings["zoom"], compute, checkpoint.weights)
