"""Settling which base and classes a command means, from what it says and what the run holds."""

from pathlib import Path

from sightloop.config import DEFAULT_BASE, DEFAULT_CLASSES, Settings, split_names
from sightloop.core.classes import class_members
from sightloop.core.errors import InputError
from sightloop.models.bases.base import open_base, split_class_names, with_class_names
from sightloop.storage.run import HOG, OWN, Manifest

HOG_NEEDS_SOURCE = "the hog base and --method manifold learn from labelled images: give --source LABELS.json"


def choose_model(settings: Settings, manifest: Manifest | None, own: bool = False) -> tuple[str, list[str]]:
    """The base and the class names, checked against each other. Downloads the base if need be.

    `own` says that the calling program has brought a detector.
    """
    base, classes = OWN if own else settings.base, split_names(settings.classes)
    if not own and OWN in (base, manifest and manifest.base):
        raise InputError("this run learns from a detector of your own, so use it from Python, and give that as `base`")
    if base and base not in (HOG, OWN) and Path(base).expanduser().exists():
        base = str(Path(base).expanduser().resolve())
    if settings.base_classes:
        file = base or (split_class_names(manifest.base)[0] if manifest else DEFAULT_BASE)
        base = with_class_names(file, settings.base_classes)
    if manifest:
        if base not in (None, manifest.base, split_class_names(manifest.base)[0]):
            raise InputError(f"this run learns from the base {manifest.base}, not {base}; use a new run folder")
        if classes and set(classes) != set(manifest.classes):
            raise InputError(
                f"this run detects {', '.join(manifest.classes)}, not {', '.join(classes)}; use a new run folder"
            )
        base, classes = manifest.base, manifest.classes
    base, classes = base or (HOG if "manifold" in settings.method else DEFAULT_BASE), classes or list(DEFAULT_CLASSES)
    if base not in (HOG, OWN):
        class_members(open_base(base).labels, classes)
    elif base == HOG and not manifest and not settings.source:
        raise InputError(HOG_NEEDS_SOURCE)
    return base, classes
