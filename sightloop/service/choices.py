"""Settling which base, classes, methods and cameras a command means, from what it says and what the run holds."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from sightloop.adapter.stills import Stills
from sightloop.classes import class_members
from sightloop.config import DEFAULT_BASE, DEFAULT_CLASSES, Settings, split_names
from sightloop.errors import InputError
from sightloop.models.base import open_base
from sightloop.models.huggingface import HuggingFace
from sightloop.models.runtime import device
from sightloop.models.yunet import YuNet
from sightloop.run import Camera, Manifest, Run


def choose_model(settings: Settings, manifest: Manifest | None) -> tuple[str, list[str]]:
    """The base and the class names, checked against each other. Downloads the base if need be."""
    base, classes = settings.base, split_names(settings.classes)
    if base and Path(base).expanduser().exists():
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
    class_members(open_base(base).labels, classes)
    return base, classes


def choose_learning(settings: Settings, base: str, classes: Sequence[str]) -> Settings:
    """The settings with their methods filled in, checked against the base and the source images."""
    model = open_base(base)
    trainable = not isinstance(model, YuNet)
    methods = settings.method or (("specialist", "finetune") if trainable and device() == "cuda" else ("specialist",))
    if "finetune" in methods and not trainable:
        raise InputError(f"the base {base} can't be fine-tuned, but it can teach --method specialist")
    if settings.adversary and ("finetune" not in methods or isinstance(model, HuggingFace)):
        raise InputError(f"{settings.adversary} needs --method finetune, and a Faster R-CNN as the base")
    if settings.adversary and not settings.source:
        raise InputError(f"{settings.adversary} needs labelled source images: give --source")
    if settings.scores_source and not settings.source:
        raise InputError("score remapping and the automatic threshold need labelled source images: give --source")
    source = settings.source and settings.source.expanduser().absolute()
    if source:
        Stills(source, classes).check()
    return settings.model_copy(update={"method": methods, "source": source})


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
