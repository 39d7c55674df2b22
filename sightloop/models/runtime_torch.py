"""Inference in PyTorch at half precision, for CUDA."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from sightloop.models.runtime import Graph


def load_weights(module: torch.nn.Module, weights: Mapping[str, np.ndarray], whole: bool = False) -> None:
    module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()}, strict=whole)


class TorchNetwork:
    def __init__(self, graph: Graph, device: str) -> None:
        module, self.size = graph.build()
        load_weights(module, graph.weights)
        self._module = module.eval().to(device)
        self._device = device

    def __call__(self, *images: np.ndarray) -> Sequence[np.ndarray]:
        inputs = [torch.tensor(image, device=self._device)[None].permute(0, 3, 1, 2).float() for image in images]
        with torch.inference_mode(), torch.autocast(self._device, torch.float16):
            return [output.float().cpu().numpy() for output in self._module(*inputs)]
