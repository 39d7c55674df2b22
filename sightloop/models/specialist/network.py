"""The specialist's architecture: plain convolutions down to stride 16, merged back to stride 8."""

from itertools import pairwise

import torch
from torch import nn

from sightloop.core.types import Checkpoint
from sightloop.models.specialist.detector import ARCHITECTURE, STRIDE, architecture_of
from sightloop.models.weights import load_weights


def _layers(*widths: int, stride: int = 2) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)]
        stride = 1
    return nn.Sequential(*layers)


class SpecialistNetwork(nn.Module):
    def __init__(self, classes: int, architecture: int = ARCHITECTURE) -> None:
        """Stored versions may be of the first architecture, which does 60% more work and is no more accurate."""
        super().__init__()
        self.architecture = architecture
        if architecture == 1:
            self.fine = nn.Sequential(_layers(6, 16), _layers(16, 32, 32), _layers(32, 48, 48))
        else:
            patches = nn.Sequential(nn.Conv2d(6, 24, 4, 4, bias=False), nn.BatchNorm2d(24), nn.ReLU(True))
            self.fine = nn.Sequential(patches, _layers(24, 24, stride=1), _layers(24, 48, 48))
        self.coarse = _layers(48, 64, 64, 48)
        self.merge = _layers(48, 48, 48, stride=1) if architecture == 1 else _layers(48, 48, stride=1)
        self.head = nn.Conv2d(48, classes + 4, 1)
        with torch.no_grad():
            assert self.head.bias is not None
            self.head.weight.mul_(0.1)
            self.head.bias.copy_(torch.tensor([-4.0] * classes + [1.0] * 4))

    def forward(self, image: torch.Tensor, background: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For each cell: a logit a class, and pixels from its centre to the box's left, top, right and bottom.

        Both inputs are (batch, 3, height, width) from 0 to 255, with sides that 16 divides.
        """
        # Pixel by pixel as they lie in memory, or a converted network would reorder both pictures twice.
        # The clamp cuts nothing, and only keeps the 8-bit conversion from undoing that.
        image, background = image.permute(0, 2, 3, 1), background.permute(0, 2, 3, 1)
        inputs = [
            each.permute(0, 3, 1, 2) for each in ((image * (1 / 64) - 2).clamp(-2, 2), (image - background) * (1 / 32))
        ]
        fine = self.fine(torch.cat(inputs, dim=1)) if self.training else self._fine_apart(*inputs)
        merged = self.merge(fine + nn.functional.interpolate(self.coarse(fine), scale_factor=2))
        output = self.head(merged).float()
        return output[:, :-4], output[:, -4:].clamp(max=5).exp() * STRIDE

    @torch.no_grad()
    def peaks(self, image: torch.Tensor, background: torch.Tensor) -> list[float]:
        """For 8 bits: about the largest input of each convolution on these. The first and last stay whole."""
        found: list[float] = []

        def note(_: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
            found.append(float(inputs[0].flatten(1).amax(1).quantile(0.9)))

        inner = [each for each in self.modules() if isinstance(each, nn.Conv2d)][1:-1]
        hooks = [each.register_forward_pre_hook(note) for each in inner]
        self.eval()(image, background)
        for hook in hooks:
            hook.remove()
        return [0, 0, *found, 0]

    def _fine_apart(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        """The same sums. Interleaving two pictures' channels would cost a quarter of the whole network's time."""
        convolution, *rest = (layer for stage in self.fine for layer in stage.children())
        assert isinstance(convolution, nn.Conv2d)
        halves = zip((first, second), convolution.weight.chunk(2, dim=1), strict=True)
        one, other = (
            nn.functional.conv2d(pixels, weight, None, convolution.stride, convolution.padding)
            for pixels, weight in halves
        )
        return nn.Sequential(*rest)(one + other)


def network_of(checkpoint: Checkpoint) -> SpecialistNetwork:
    network = SpecialistNetwork(checkpoint.settings["classes"], architecture_of(checkpoint))
    load_weights(network, checkpoint.weights, whole=True)
    return network
