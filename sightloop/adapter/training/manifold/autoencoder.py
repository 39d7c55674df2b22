"""The tied-weight autoencoder of the paper's figure 2, trained by mini-batch L-BFGS."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import nn

_BATCH = 1000
_ITERATIONS = 20
"""On each mini-batch. The curvature is forgotten between them, since it was another function's."""


def layer_sizes(inputs: int, goal: int) -> list[int]:
    """Halves of the input for as long as they are nearer to twice the goal than to the goal, then the goal."""
    halves = (int(inputs / 2**depth + 0.5) for depth in range(1, inputs.bit_length()))
    return [inputs, *(size for size in halves if size > 1.5 * goal), goal]


class Autoencoder(nn.Module):
    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(nn.init.xavier_uniform_(torch.empty(*pair)) for pair in pairwise(sizes))
        self.encoding_biases = nn.ParameterList(torch.zeros(size) for size in sizes[1:])
        self.decoding_biases = nn.ParameterList(torch.zeros(size) for size in sizes[:-1])

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        for weight, bias in zip(self.weights, self.encoding_biases, strict=True):
            points = torch.tanh(points @ weight + bias)
        for depth in reversed(range(len(self.weights))):
            points = points @ self.weights[depth].T + self.decoding_biases[depth]
            points = torch.tanh(points) if depth else points
        return points

    def fit(self, points: np.ndarray, batches: int, progress: Callable[[float], None]) -> None:
        for number in range(batches):
            self._descend(torch.from_numpy(points)[torch.randperm(len(points))[:_BATCH]])
            progress((number + 1) / batches)

    def encoder(self) -> list[tuple[np.ndarray, np.ndarray]]:
        pairs = zip(self.weights, self.encoding_biases, strict=True)
        return [(weight.detach().numpy(), bias.detach().numpy()) for weight, bias in pairs]

    def _descend(self, batch: torch.Tensor) -> None:
        def loss() -> torch.Tensor:
            self.zero_grad()
            error = (self(batch) - batch).square().sum() / (2 * len(batch))
            error.backward()
            return error.detach()

        torch.optim.LBFGS(self.parameters(), max_iter=_ITERATIONS, history_size=10, line_search_fn="strong_wolfe").step(
            loss
        )
