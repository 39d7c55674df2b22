"""One GPU, shared by the threads of the process that owns it. Frames go in batches, and ahead of training."""

import functools
import gc
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch

from sightloop.core.errors import OutOfGpuMemory
from sightloop.models.runtimes.cuda_graph import CudaGraph, capture_lock
from sightloop.models.runtimes.tracing import Function

_HUNG_SECONDS = 120.0
_LONGEST_YIELD = 0.5
"""Seconds for which a training step waits for a gap in serving, so that a GPU with no gaps still learns."""
_SERVING_PRIORITY = -1
"""CUDA runs the kernels of a stream with a lower number first."""


class BatchedNetwork(Protocol):
    most_batch: int
    """It is halved whenever a batch doesn't fit."""

    def run_batch(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """One result for each input. Their number is a power of two, so that few shapes occur."""
        ...


@dataclass(frozen=True, eq=False)
class _Request:
    network: BatchedNetwork
    input: Any
    result: Future[Any] = field(default_factory=Future)


class Gpu:
    """Get it from `gpu_at`. Any of PyTorch's devices will do, but only CUDA has streams and graphs."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.is_cuda = torch.device(device).type == "cuda"
        self._requests: list[_Request] = []
        """Oldest first, with those that are being run."""
        self._changed = threading.Condition()
        self._pool: CudaGraph | None = None
        self._serving_stream = torch.cuda.Stream(device, _SERVING_PRIORITY) if self.is_cuda else None
        self._training_stream = torch.cuda.Stream(device) if self.is_cuda else None
        threading.Thread(target=self._serve, name=f"serving on {device}", daemon=True).start()

    def run(self, network: BatchedNetwork, input: Any) -> Any:
        """Waits for the result. Other threads' inputs for the same network go in the same batch."""
        request = _Request(network, input)
        with self._changed:
            self._requests.append(request)
            self._changed.notify_all()
        return request.result.result(_HUNG_SECONDS)

    def capture(self, function: Function, examples: Sequence[torch.Tensor]) -> Function:
        """For use within `run_batch`. Batches run one at a time, so all their graphs share the same memory."""
        if not self.is_cuda:
            return function
        # A pool lasts only as long as one of its graphs does.
        self._pool = self._pool or CudaGraph(lambda one: [one + 1], [torch.ones(1, device=self.device)])
        return CudaGraph(function, examples, self._pool)

    @contextmanager
    def loading(self) -> Iterator[None]:
        """For moving a network here, from any thread. All that it started has finished when it ends."""
        with self._memory_errors():
            yield
        if self.is_cuda:
            torch.cuda.current_stream(self.device).synchronize()

    @contextmanager
    def training(self) -> Iterator[None]:
        """Around a whole round."""
        with self._memory_errors(), self._on(self._training_stream):
            yield

    @contextmanager
    def training_step(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._requests, _LONGEST_YIELD)
        with capture_lock:
            yield

    def free_memory(self) -> None:
        """Hands back what no tensor uses. Patched methods hold their networks in cycles, so those are collected."""
        with capture_lock:
            gc.collect()
            torch.cuda.empty_cache()

    def _serve(self) -> None:
        with self._on(self._serving_stream), torch.no_grad():
            while True:
                self._run_batch(self._next_batch())

    def _next_batch(self) -> list[_Request]:
        """For the network that has waited longest."""
        with self._changed:
            self._changed.wait_for(lambda: self._requests)
            network = self._requests[0].network
            waiting = [request for request in self._requests if request.network is network]
        size = min(len(waiting), network.most_batch)
        return waiting[: 2 ** (size.bit_length() - 1)]

    def _run_batch(self, batch: list[_Request]) -> None:
        network = batch[0].network
        try:
            with self._memory_errors():
                results = network.run_batch([request.input for request in batch])
        except Exception as error:  # It is raised in the threads that asked.
            if isinstance(error, OutOfGpuMemory) and len(batch) > 1:
                network.most_batch = len(batch) // 2
                return
            for request in batch:
                request.result.set_exception(error)
        else:
            for request, result in zip(batch, results, strict=True):
                request.result.set_result(result)
        with self._changed:
            self._requests = [request for request in self._requests if request not in batch]
            self._changed.notify_all()

    def _on(self, stream: torch.cuda.Stream | None) -> AbstractContextManager[object]:
        if stream is None:
            return nullcontext()
        torch.cuda.set_device(self.device)
        return torch.cuda.stream(stream)

    @contextmanager
    def _memory_errors(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError:
            raise OutOfGpuMemory(f"{self.device} has too little free memory") from None


_making = threading.Lock()
_cached_gpu = functools.cache(Gpu)


def gpu_at(device: str) -> Gpu:
    with _making:
        return _cached_gpu(device)
