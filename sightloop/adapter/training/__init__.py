"""The training methods, by name, and the interface that they share."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from sightloop.adapter.training.stills import Stills
from sightloop.core.batch import Batch
from sightloop.core.errors import SightloopError
from sightloop.core.types import Checkpoint

_METHODS = {
    "specialist": "specialist.training:train_specialist",
    "finetune": "finetune.training:train_finetune",
    "manifold": "manifold.training:train_manifold",
}


@dataclass(frozen=True)
class TrainingJob:
    """One round's work. The same job gives the same checkpoint on the same CPU."""

    batches: Sequence[Batch]
    base: str
    classes: Sequence[str]
    previous: Checkpoint | None
    """The method's last result, to go on from."""
    effort: float
    """1 is an ordinary round."""
    seed: int
    source: Stills | None = None
    adversary: str | None = None
    mined: bool = True
    """False for the paper's labels, which are too close to the base's own answers to show its errors."""
    manifold: str = "extended"
    device: str = "cpu"


class NoCandidate(SightloopError):
    """A round gave no model, and this says why. Serving goes on."""


class Method(Protocol):
    def __call__(self, job: TrainingJob, progress: Callable[[float], None]) -> Checkpoint:
        """Train. `progress` takes the share done, and must be called every few seconds."""
        ...


def load_method(name: str) -> Method:
    # Imported by name because only the trainer's process should pay for torch.
    return pkgutil.resolve_name(f"{__name__}.{_METHODS[name]}")
