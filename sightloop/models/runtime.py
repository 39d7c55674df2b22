"""Choosing where a network runs: a large one in half precision on CUDA if there is a GPU, else OpenVINO."""

import ctypes.util
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np

from sightloop.types import Size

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
    """A CPU runs it in milliseconds, so no camera's process need hold a share of the GPU for it."""


class Network(Protocol):
    size: Size

    def __call__(self, *images: np.ndarray) -> Sequence[np.ndarray]:
        """Run on (height, width, 3) RGB bytes of `size`. Safe to call from several threads."""
        ...


@functools.cache
def device() -> str:
    # Importing torch takes seconds, so only a machine with the driver asks it.
    if ctypes.util.find_library("cuda") is None:
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def load(graph: Graph, threads: int = 0, streams: int = 1) -> Network:
    """`threads` limits the CPU cores used; 0 means all. They are shared among `streams` calls that run at once."""
    if not graph.small and device() == "cuda":
        from sightloop.models.runtime_torch import TorchNetwork

        return TorchNetwork(graph, "cuda")
    from sightloop.models.runtime_openvino import OpenVinoNetwork

    return OpenVinoNetwork(graph, threads, streams)
