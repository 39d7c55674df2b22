"""Inference on a GPU: in half precision, in batches, and as CUDA graphs."""

import logging
from collections.abc import Sequence

import numpy as np
import torch

from sightloop.models.folding import fold_batch_norms
from sightloop.models.mixed_precision import autocast, pin_box_heads
from sightloop.models.runtimes import Graph
from sightloop.models.runtimes.agreement import MOST_DIFFERENCE, busy_picture, difference
from sightloop.models.runtimes.gpu import gpu_at
from sightloop.models.runtimes.tracing import Function, NotTraceable, trace
from sightloop.models.weights import load_weights

_log = logging.getLogger(__name__)

_MOST_BATCH = 8
"""A larger one gains little, and keeps every camera waiting for longer."""
_MOST_TRACING_DIFFERENCE = 1e-4
"""A trace runs the very same kernels."""


class TorchNetwork:
    def __init__(self, graph: Graph, device: str) -> None:
        self.most_batch = _MOST_BATCH
        self.dtype = torch.float32
        self._gpu = gpu_at(device)
        self._functions: dict[int, Function] = {}
        """By batch size."""
        self._module, self.size = graph.build()
        load_weights(self._module, graph.weights)
        with self._gpu.loading(), torch.no_grad():
            self._module.eval().requires_grad_(False)
            self._module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            self._examples = [
                torch.tensor(busy_picture(*self.size, seed))[None].to(device) for seed in range(graph.images)
            ]
            self._choose_precision()
        _log.debug(f"loaded a network for {self.size[0]}×{self.size[1]} on {device}, in {self.dtype}")

    def __call__(self, *images: np.ndarray) -> Sequence[np.ndarray]:
        # Copied here, on the caller's thread, into memory that the GPU can fetch by itself.
        tensors = [torch.empty(image.shape, dtype=torch.uint8, pin_memory=self._gpu.is_cuda) for image in images]
        for tensor, image in zip(tensors, images, strict=True):
            tensor.numpy()[...] = image
        return self._gpu.run(self, tensors)

    def run_batch(self, inputs: Sequence[Sequence[torch.Tensor]]) -> list[tuple[np.ndarray, ...]]:
        images = []
        for parts in zip(*inputs, strict=True):
            images.append(torch.stack([part.to(self._gpu.device, non_blocking=True) for part in parts]))
        if len(inputs) not in self._functions:
            self._functions[len(inputs)] = self._prepare(len(inputs))
        outputs = _arrays(self._functions[len(inputs)](*images))
        return list(zip(*(np.split(output, len(inputs)) for output in outputs), strict=True))

    def _forward(self, *images: torch.Tensor) -> list[torch.Tensor]:
        """From (batch, height, width, 3) bytes."""
        with autocast(self._gpu.device, self.dtype):
            outputs = self._module(*(image.permute(0, 3, 1, 2).float() for image in images))
        return [output.float() for output in outputs]

    def _choose_precision(self) -> None:
        """Half, unless this network's values overflow in it."""
        expected = _arrays(self._forward(*self._examples))
        fold_batch_norms(self._module, *(image.permute(0, 3, 1, 2).float() for image in self._examples))
        box_heads = pin_box_heads(self._module, self._gpu.device)
        self.dtype = torch.float16
        if difference(_arrays(self._forward(*self._examples)), expected) > MOST_DIFFERENCE:
            self.dtype = torch.float32
        for layer in self._module.modules():
            if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear) and layer not in box_heads:
                layer.to(self.dtype)

    def _prepare(self, batch: int) -> Function:
        """A graph for that batch size. A network that can't be traced runs as it is."""
        examples = [example.repeat(batch, 1, 1, 1) for example in self._examples]
        try:
            traced = trace(self._forward, *(255 - example for example in examples))
        except NotTraceable:
            return self._forward
        if difference(_arrays(traced(*examples)), _arrays(self._forward(*examples))) > _MOST_TRACING_DIFFERENCE:
            return self._forward
        return self._gpu.capture(traced, examples)


def _arrays(tensors: Sequence[torch.Tensor]) -> list[np.ndarray]:
    return [tensor.cpu().numpy() for tensor in tensors]
