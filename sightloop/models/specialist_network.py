"""The specialist's architecture: plain convolutions down to stride 16, merged back to stride 8."""

from itertools import pairwise

import torch
from torch import nn

from sightloop.models.specialist import STRIDE


def _layers(*widths: int, stride: int = 2) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)]
        stride = 1
    return nn.Sequential(*layers)


class SpecialistNetwork(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(_layers(6, 16), _layers(16, 32, 32), _layers(32, 48, 48))
        self.coarse = _layers(48, 64, 64, 48)
        self.merge = _layers(48, 48, 48, stride=1)
        self.head = nn.Conv2d(48, classes + 4, 1)
        with torch.no_grad():
            assert self.head.bias is not None
            self.head.weight.mul_(0.1)
            self.head.bias.copy_(torch.tensor([-4.0] * classes + [1.0] * 4))

    def forward(self, image: torch.Tensor, background: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For each cell: a logit a class, and pixels from its centre to the box's left, top, right and bottom.

        Both inputs are (batch, 3, height, width) from 0 to 255, with sides that 16 divides.
        """
        fine = self.fine(torch.cat([image * (1 / 64) - 2, (image - background) * (1 / 32)], dim=1))
        merged = self.merge(fine + nn.functional.interpolate(self.coarse(fine), scale_factor=2))
        output = self.head(merged).float()
        return output[:, :-4], output[:, -4:].clamp(max=5).exp() * STRIDE
