"""The paper's rival: the domain discriminators of Chen et al., Domain Adaptive Faster R-CNN (CVPR 2018)."""

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from sightloop.adapter.training.finetune.student import Outcome

_WEIGHT = 0.1
"""Of the discriminators' loss beside the detector's."""


def reverse_gradient(values: torch.Tensor) -> torch.Tensor:
    return 2 * values.detach() - values


def _unit(features: torch.Tensor) -> torch.Tensor:
    return normalize(features, dim=1) * features.shape[1] ** 0.5


class Adversary(nn.Module):
    """Learns to tell source pictures from the camera's, while the detector's features learn to fool it."""

    def __init__(self, channels: int, hidden: int | None) -> None:
        """`hidden` is the width of a region's features, or None to judge whole pictures only."""
        super().__init__()
        self.image = nn.Sequential(nn.Conv2d(channels, 2 * channels, 1), nn.ReLU(), nn.Conv2d(2 * channels, 1, 1))
        self.region = None
        if hidden:
            layers = [layer for _ in range(2) for layer in (nn.Linear(hidden, hidden), nn.ReLU(), nn.Dropout())]
            self.region = nn.Sequential(*layers, nn.Linear(hidden, 1))

    def forward(self, outcome: Outcome, is_target: bool) -> torch.Tensor:
        def entropy(logits: torch.Tensor) -> torch.Tensor:
            return binary_cross_entropy_with_logits(logits, torch.full_like(logits, is_target))

        # Features that may grow fool a discriminator without limit, and wreck the detector as they do.
        maps, regions = list(map(_unit, outcome.maps)), list(map(_unit, outcome.regions))
        loss = torch.stack([entropy(self.image(reverse_gradient(each))) for each in maps]).mean()
        if self.region:
            loss = loss + entropy(self.region(reverse_gradient(torch.cat(regions))))
            # The detector and the discriminators both want the two levels to agree, so this term isn't reversed.
            wholes = torch.stack([self.image(each).sigmoid().mean((1, 2, 3)) for each in maps]).mean(0)
            gaps = [self.region(each).sigmoid() - whole for each, whole in zip(regions, wholes, strict=True)]
            loss = loss + torch.cat(gaps).abs().mean()
        return _WEIGHT * loss
