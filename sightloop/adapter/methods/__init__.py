"""What the trainer makes of regions. Every method has this interface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from sightloop.adapter.buffer import Batch
from sightloop.types import Checkpoint


@dataclass(frozen=True)
class Lesson:
    """One round's work. The same lesson gives the same checkpoint on the same CPU."""

    batches: Sequence[Batch]
    classes: int
    previous: Checkpoint | None
    """The method's last result, to go on from."""
    effort: float
    """1 is an ordinary round."""
    seed: int


class Method(Protocol):
    def __call__(self, lesson: Lesson, progress: Callable[[float], None]) -> Checkpoint:
        """Train. `progress` takes the share done, and must be called every few seconds."""
        ...


def load_method(name: str) -> Method:
    # Imported here because only the trainer's process should pay for torch.
    from sightloop.adapter.methods.specialist import train_specialist

    return {"specialist": train_specialist}[name]
