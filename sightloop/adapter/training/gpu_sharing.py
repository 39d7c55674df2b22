"""How training shares a GPU with serving. On the CPU these do nothing."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from sightloop.adapter.training import NoCandidate
from sightloop.core.errors import OutOfGpuMemory
from sightloop.models.runtimes.gpu import gpu_at


@contextmanager
def training_round(device: str) -> Iterator[None]:
    """Running out of the GPU's memory costs this round, and nothing else."""
    if device == "cpu":
        yield
        return
    try:
        with gpu_at(device).training():
            yield
    except OutOfGpuMemory as error:
        raise NoCandidate(str(error)) from None
    finally:
        gpu_at(device).free_memory()


def training_step(device: str) -> AbstractContextManager[None]:
    """Lets the frames that are waiting go first."""
    return nullcontext() if device == "cpu" else gpu_at(device).training_step()
