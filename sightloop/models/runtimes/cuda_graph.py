"""Launching all of a function's kernels at once. Launched one by one from Python, they leave a GPU mostly idle."""

import gc
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from sightloop.models.runtimes.tracing import Function

capture_lock = threading.RLock()
"""A capture fails if another thread meanwhile draws random numbers on the GPU, or frees its cached memory."""


class CudaGraph:
    """For inputs of the shapes of `examples`. Its outputs are overwritten by the next call of any graph of its pool."""

    def __init__(self, function: Function, examples: Sequence[torch.Tensor], pool: CudaGraph | None = None) -> None:
        """Make it on a stream other than the default, once the function has run there. Making it runs nothing."""
        self._function = function  # The graph reads the tensors that this holds.
        self._inputs = [example.clone() for example in examples]
        self._graph = torch.cuda.CUDAGraph()
        with capture_lock, _ready_for_capture():
            # Not torch.cuda.graph, which first waits for every stream and empties the cache.
            self._graph.capture_begin(pool._graph.pool() if pool else None, capture_error_mode="thread_local")
            try:
                self._outputs = function(*self._inputs)
            finally:
                self._graph.capture_end()

    def __call__(self, *inputs: torch.Tensor) -> Sequence[torch.Tensor]:
        for own, given in zip(self._inputs, inputs, strict=True):
            own.copy_(given, non_blocking=True)
        self._graph.replay()
        return self._outputs


@contextmanager
def _ready_for_capture() -> Iterator[None]:
    # Collecting an old graph would break the capture.
    gc.disable()
    # cuBLAS then takes its workspace from the graph's own memory, where nothing else can free it.
    torch._C._cuda_clearCublasWorkspaces()
    try:
        yield
    finally:
        torch._C._cuda_clearCublasWorkspaces()
        gc.enable()
