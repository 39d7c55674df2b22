"""The scout: a quick generic detector, which serves a live camera that the base is too slow for."""

from collections.abc import Sequence
from pathlib import Path

from sightloop.config import DEFAULT_SCOUT, Settings
from sightloop.core.classes import class_members
from sightloop.models.bases.base import open_base, with_class_names
from sightloop.models.compute import Compute
from sightloop.models.detector import Detector

_OFF = "off"
_LEAST_SIDE = 640
"""Of its large input, if the size is ours to choose."""


def choose_scout(settings: Settings, classes: Sequence[str], base_is_slow: bool) -> str:
    """Its name, or nothing. One on this machine is checked now, and one on the hub when it has been fetched."""
    if settings.scout is None:
        return DEFAULT_SCOUT if base_is_slow else ""
    if settings.scout.lower() == _OFF:
        return ""
    path = Path(settings.scout).expanduser()
    is_local = path.exists() or path.suffix == ".onnx"
    name = with_class_names(str(path.resolve()) if is_local else settings.scout, settings.scout_classes)
    if is_local:
        class_members(open_base(name).labels, classes, "the scout")
    return name


def load_scout(name: str, classes: Sequence[str], compute: Compute) -> tuple[Detector, Detector]:
    """At a small input size and at a large one, which may be the same."""
    from sightloop.models.bases.onnx_file import OnnxBase

    model = open_base(name)
    class_members(model.labels, classes, "the scout")
    published = model.detector(classes, 1, compute)
    if isinstance(model, OnnxBase) and model.is_resizable and max(model.size) < _LEAST_SIDE:
        return published, model.detector(classes, _LEAST_SIDE / max(model.size), compute)
    return published, published
