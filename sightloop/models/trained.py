"""Making a trained version ready to run, whichever method made it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sightloop.core.errors import NotConvertible
from sightloop.core.types import Checkpoint
from sightloop.models.bases.base import load_finetuned
from sightloop.models.bases.sliding_window import SlidingWindow, classifiers_of
from sightloop.models.compute import CPU, Compute
from sightloop.models.detector import Detector
from sightloop.models.specialist.detector import Specialist
from sightloop.storage.checkpoints import DamagedCheckpoint

_ARCHITECTURES: dict[str, Callable[[Checkpoint, Compute], Detector]] = {
    "specialist": Specialist,
    "finetune": load_finetuned,
    "manifold": lambda checkpoint, _: SlidingWindow(classifiers_of(checkpoint)),
}
CHEAP = ("specialist",)
"""The methods whose models cost far less to run than the base."""


def load_detector(checkpoint: Checkpoint, compute: Compute = CPU) -> Detector:
    with unless_unusable():
        return _ARCHITECTURES[checkpoint.method](checkpoint, compute)


@contextmanager
def unless_unusable() -> Iterator[None]:
    """A version whose file is whole, but which can't be loaded or run, is passed over like a damaged one."""
    try:
        yield
    except (LookupError, TypeError, ValueError, RuntimeError, NotConvertible) as error:
        cause = str(error).strip().partition("\n")[0]
        raise DamagedCheckpoint(f"a stored version can't be loaded ({type(error).__name__}: {cause})") from None
