"""Muon (Jordan et al., 2024): momentum whose steps are made orthogonal, which trains convolutions in few steps."""

from collections.abc import Iterable
from typing import Any

import torch

_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_ITERATIONS = 4


class Muon(torch.optim.Optimizer):
    """PyTorch's own always works in bfloat16, which is ten times slower on a processor that has none."""

    def __init__(
        self, parameters: Iterable[torch.Tensor], lr: torch.Tensor, momentum: float, weight_decay: float
    ) -> None:
        """`lr` is a tensor, so that a CUDA graph of the step follows its changes."""
        super().__init__(parameters, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                state = self.state[parameter]
                if not state:
                    state["velocity"] = torch.zeros_like(parameter)
                state["velocity"].lerp_(parameter.grad, 1 - group["momentum"])
                direction = parameter.grad.lerp(state["velocity"], group["momentum"])
                update = _orthogonalised(direction.flatten(1)).view(parameter.shape)
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.addcmul_(update, group["lr"], value=-1)


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Its singular values brought near 1 by Newton-Schulz iteration. It should be no taller than wide."""
    a, b, c = _COEFFICIENTS
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
