"""Folding batch normalisation into the convolution before it, which spares a GPU two passes over every feature map."""

import weakref
from typing import Any

import torch
from torch import nn

_EPSILON = 1e-5
"""That of transformers' frozen layers, which don't state theirs."""


def fold_batch_norms(network: nn.Module, *example: torch.Tensor) -> None:
    """The network must stay in evaluation mode. It is run once on `example`, to see which layers follow which."""
    for convolution, norm in _pairs(network, example):
        _fold(convolution, norm)


def _pairs(network: nn.Module, example: tuple[torch.Tensor, ...]) -> list[tuple[nn.Conv2d, nn.Module]]:
    """Each convolution whose output goes straight to a normalisation beside it."""
    parents = {child: parent for parent in network.modules() for child in parent.children()}
    latest: dict[nn.Module, tuple[nn.Conv2d, weakref.ref[torch.Tensor]]] = {}
    pairs: dict[nn.Conv2d, nn.Module] = {}

    def note(layer: nn.Module, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        if isinstance(layer, nn.Conv2d):
            latest[parents[layer]] = layer, weakref.ref(output)
        elif parents[layer] in latest:
            convolution, its_output = latest[parents[layer]]
            if its_output() is inputs[0]:
                pairs[convolution] = layer

    layers = [each for each in parents if type(each) is nn.Conv2d or type(each).__name__.endswith("BatchNorm2d")]
    hooks = [layer.register_forward_hook(note) for layer in layers]
    with torch.no_grad():
        network(*example)
    for hook in hooks:
        hook.remove()
    return list(pairs.items())


def _fold(convolution: nn.Conv2d, norm: Any) -> None:
    """Weights that are trained keep their own values, and are folded afresh in each pass."""

    def folded() -> tuple[torch.Tensor, torch.Tensor]:
        scale = norm.weight * (norm.running_var + getattr(norm, "eps", _EPSILON)).rsqrt()
        bias = 0 if convolution.bias is None else convolution.bias
        return convolution.weight * scale.view(-1, 1, 1, 1), norm.bias + (bias - norm.running_mean) * scale

    def forward(input: torch.Tensor) -> torch.Tensor:
        return convolution._conv_forward(input, *folded())

    if convolution.weight.requires_grad:
        convolution.forward = forward  # type: ignore[method-assign]
    else:
        convolution.weight, convolution.bias = (nn.Parameter(each, requires_grad=False) for each in folded())
    norm.forward = lambda features: features
