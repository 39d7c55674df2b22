"""What every family of detectors offers to the training loop."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import torch

from sightloop.adapter.training.finetune.pictures import Picture
from sightloop.core.types import Size

_MOST_CPU_BACKBONE = 15_000_000
"""Parameters: a ResNet-18 is trained, and a ResNet-50 is not."""


class Outcome(NamedTuple):
    loss: torch.Tensor
    maps: Sequence[torch.Tensor] = ()
    """Each (pictures, channels, height, width), for an adversary."""
    regions: Sequence[torch.Tensor] = ()
    """For each picture, (regions, channels)."""


class Student(Protocol):
    network: torch.nn.Module
    """Its parameters that need gradients are trained, and stored under their names."""
    canvas: Size
    rate: float

    def learn(self, pictures: Sequence[Picture]) -> Outcome: ...


def choose_trained(network: torch.nn.Module, backbone: torch.nn.Module, device: str) -> bool:
    """On a CPU a large backbone costs more than it gives. True if it is frozen, and so can be shared."""
    frozen = device == "cpu" and sum(each.numel() for each in backbone.parameters()) > _MOST_CPU_BACKBONE
    network.requires_grad_(True)
    backbone.requires_grad_(not frozen)
    if frozen:
        _share_passes(backbone)
    return frozen


def _share_passes(backbone: torch.nn.Module) -> None:
    forward, last = backbone.forward, list[Any]([torch.empty(0), None])

    def shared(pixels: torch.Tensor, *more: Any, **named: Any) -> Any:
        if not pixels.equal(last[0]):
            last[:] = pixels, forward(pixels, *more, **named)
        return last[1]

    backbone.forward = shared
