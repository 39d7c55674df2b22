"""Settling which base, classes, methods and cameras a command means, from what it says and what the run holds."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

from sightloop.adapter.stills import Stills
from sightloop.config import DEFAULT_BASE, DEFAULT_CLASSES, Settings, split_names
from sightloop.core.classes import class_members
from sightloop.core.errors import InputError
from sightloop.models.bases.base import open_base
from sightloop.models.bases.huggingface import HuggingFace
from sightloop.models.bases.sliding_window import HogBase
from sightloop.models.bases.yunet import YuNet
from sightloop.storage.run import HOG, HOG_FILE, OWN, Camera, Manifest, Run

_HOG_NEEDS_SOURCE = "the hog base and --method manifold learn from labelled images: give --source LABELS.json"


def choose_model(settings: Settings, manifest: Manifest | None, own: bool = False) -> tuple[str, list[str]]:
    """The base and the class names, checked against each other. Downloads the base if need be.

    `own` says that the calling program has brought a detector.
    """
    base, classes = OWN if own else settings.base, split_names(settings.classes)
    if not own and OWN in (base, manifest and manifest.base):
        raise InputError("this run learns from a detector of your own, so use it from Python, and give that as `base`")
    if base and base not in (HOG, OWN) and Path(base).expanduser().exists():
        base = str(Path(base).expanduser().resolve())
    if manifest:
        if base not in (None, manifest.base):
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
        raise InputError(_HOG_NEEDS_SOURCE)
    return base, classes


def choose_learning(settings: Settings, base: str, classes: Sequence[str], on_gpu: bool = False) -> Settings:
    """The settings with their methods filled in, checked against the base and the source images."""
    model = None if base in (HOG, OWN) else open_base(base)
    is_hog = base == HOG or isinstance(model, HogBase)
    trainable = model is not None and not isinstance(model, YuNet | HogBase)
    methods = settings.method or (("specialist", "finetune") if trainable and on_gpu else ("specialist",))
    if "finetune" in methods and not trainable:
        raise InputError(f"the base {base} can't be fine-tuned, but it can teach --method specialist")
    if "manifold" in methods and not is_hog:
        raise InputError(f"--method manifold makes its own base from the source images, so it can't start from {base}")
    if "manifold" in methods and not settings.source:
        raise InputError(_HOG_NEEDS_SOURCE)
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


def provide_hog(folder: Path, settings: Settings, classes: Sequence[str], say: Callable[[str], None]) -> str:
    """The path of the folder's hog base, which is trained now if it is missing."""
    path = folder.absolute() / HOG_FILE
    if not path.exists():
        if not settings.source:
            raise InputError(_HOG_NEEDS_SOURCE)
        from sightloop.adapter.methods.manifold.generic import write_generic

        stills = Stills(settings.source, classes)
        write_generic(path, stills, classes, lambda share: say(f"training the base on the source images: {share:.0%}"))
    return str(path)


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
