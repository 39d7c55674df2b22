"""Settling which methods a command means, and checking that its base and source images suit them."""

from collections.abc import Callable, Sequence
from pathlib import Path

from sightloop.adapter.training.stills import Stills
from sightloop.config import Settings
from sightloop.core.errors import InputError
from sightloop.models.bases.base import open_base
from sightloop.models.bases.choice import HOG_NEEDS_SOURCE
from sightloop.models.bases.huggingface import HuggingFace
from sightloop.models.bases.sliding_window import HogBase
from sightloop.storage.run import HOG, HOG_FILE, OWN


def choose_learning(settings: Settings, base: str, classes: Sequence[str], on_gpu: bool = False) -> Settings:
    """The settings with their methods filled in, checked against the base and the source images."""
    model = None if base in (HOG, OWN) else open_base(base)
    is_hog = base == HOG or isinstance(model, HogBase)
    trainable = model is not None and model.is_trainable
    methods = settings.method or (("specialist", "finetune") if trainable and on_gpu else ("specialist",))
    if "finetune" in methods and not trainable:
        raise InputError(f"the base {base} can't be fine-tuned, but it can teach --method specialist")
    if "manifold" in methods and not is_hog:
        raise InputError(f"--method manifold makes its own base from the source images, so it can't start from {base}")
    if "manifold" in methods and not settings.source:
        raise InputError(HOG_NEEDS_SOURCE)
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
            raise InputError(HOG_NEEDS_SOURCE)
        from sightloop.adapter.training.manifold.generic import write_generic

        stills = Stills(settings.source, classes)
        write_generic(path, stills, classes, lambda share: say(f"training the base on the source images: {share:.0%}"))
    return str(path)
