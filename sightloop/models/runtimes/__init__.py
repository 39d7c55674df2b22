"""Where a network runs: PyTorch on an NVIDIA GPU, and otherwise OpenVINO."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np

from sightloop.core.types import Size
from sightloop.models.compute import Compute

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Graph:
    """A network at one input size. Torch is imported only if `build` has to be called."""

    key: str
    """Differs whenever `build` would give something else."""
    build: Callable[[], tuple[torch.nn.Module, Size]]
    """The module and its input size. It takes (1, 3, height, width) images from 0 to 255, and returns a tuple."""
    images: int = 1
    weights: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Replaces the module's own state. These never enter the cache, so one conversion serves every version."""
    peaks: Sequence[float] = ()
    """For each convolution in order, the largest input that it expects. With one above 0 it runs in 8 bits."""
    allow_int8: bool = False
    """A processor that has no 16-bit arithmetic may measure the peaks itself, and run it in 8 bits."""
    small: bool = False
    """A CPU runs it in milliseconds, so an Intel GPU isn't tried."""


class Network(Protocol):
    size: Size

    def __call__(self, *images: np.ndarray) -> Sequence[np.ndarray]:
        """Run on (height, width, 3) RGB bytes of `size`. Safe to call from several threads."""
        ...


def load(graph: Graph, compute: Compute) -> Network:
    # Importing torch takes seconds, and a CPU needs it only to convert a network.
    if compute.on_gpu:
        from sightloop.models.runtimes.pytorch import TorchNetwork

        return TorchNetwork(graph, compute.device)
    from sightloop.models.runtimes.openvino import OpenVinoNetwork

    return OpenVinoNetwork(graph, compute)
