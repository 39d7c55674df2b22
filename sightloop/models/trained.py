"""Making a trained version ready to run, whichever method made it."""

from collections.abc import Callable

from sightloop.core.types import Checkpoint
from sightloop.models.bases.base import load_finetuned
from sightloop.models.bases.sliding_window import SlidingWindow, classifiers_of
from sightloop.models.compute import CPU, Compute
from sightloop.models.detector import Detector
from sightloop.models.specialist.detector import Specialist

_ARCHITECTURES: dict[str, Callable[[Checkpoint, Compute], Detector]] = {
    "specialist": Specialist,
    "finetune": load_finetuned,
    "manifold": lambda checkpoint, _: SlidingWindow(classifiers_of(checkpoint)),
}
CHEAP = ("specialist",)
"""The methods whose models cost far less to run than the base."""


def load_detector(checkpoint: Checkpoint, compute: Compute = CPU) -> Detector:
    return _ARCHITECTURES[checkpoint.method](checkpoint, compute)
