"""Settling which base, classes and cameras a command means, from what it says and what the run holds."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from sightloop.config import DEFAULT_BASE, DEFAULT_CLASSES, Settings
from sightloop.errors import InputError
from sightloop.models import hub
from sightloop.run import Camera, Manifest, Run


def choose_model(settings: Settings, manifest: Manifest | None) -> tuple[str, list[str]]:
    """The base and the class names, checked against each other. Downloads the base if need be."""
    base, classes = settings.base, parse_classes(settings.classes)
    if base and Path(base).expanduser().is_dir():
        base = str(Path(base).expanduser().resolve())
    if manifest:
        if base not in (None, manifest.base):
            raise InputError(f"this run learns from the base {manifest.base}, not {base}; use a new run folder")
        if classes and set(classes) != set(manifest.classes):
            raise InputError(
                f"this run detects {', '.join(manifest.classes)}, not {', '.join(classes)}; use a new run folder"
            )
        base, classes = manifest.base, manifest.classes
    base, classes = base or DEFAULT_BASE, classes or list(DEFAULT_CLASSES)
    hub.class_members(hub.read_labels(hub.locate(base)), classes)
    return base, classes


def parse_classes(given: Sequence[str] | str | None) -> list[str]:
    names = given.split(",") if isinstance(given, str) else given or ()
    return list(dict.fromkeys(name.strip().lower() for name in names if name.strip()))


def choose_cameras(run: Run, names: Sequence[str | None], sources: Sequence[str | None]) -> list[Camera]:
    """One camera for each source: by its name, else by its source, else the run's only one, else a new one."""
    known = run.cameras()
    chosen = list(names)
    for position, source in enumerate(sources):
        if source and not names[position]:
            matches = [camera.name for camera in known if camera.source == source and camera.name not in names]
            if len(matches) > 1 or list(zip(names, sources, strict=True)).count((None, source)) > 1:
                raise InputError(f"several cameras are at {source}: name each in a --config file, or one with --camera")
            chosen[position] = matches[0] if matches else None
    if chosen == [None] and len(known) == 1:
        chosen = [known[0].name]
    elif chosen == [None] and known and sources == [None]:
        raise InputError(f"say with --camera which of the run's cameras is meant: {', '.join(c.name for c in known)}")
    taken = {*chosen, *(camera.name for camera in known)}
    fresh = (name for name in (f"camera-{number}" for number in itertools.count(1)) if name not in taken)
    chosen_names = [name or next(fresh) for name in chosen]
    if len(set(chosen_names)) < len(chosen_names):
        raise InputError("two cameras have the same name")
    return [run.register(name, source) for name, source in zip(chosen_names, sources, strict=True)]
