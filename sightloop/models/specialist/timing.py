"""What a specialist would cost on this machine, before there is one."""

import timeit

import numpy as np

from sightloop.core.types import Checkpoint, Frame
from sightloop.models.compute import Compute
from sightloop.models.specialist.detector import ARCHITECTURE, Specialist

_SIZE = (544, 416)
"""The input size for a wide outdoor view. Nearer objects get less."""


def typical_seconds() -> float:
    """For one frame, on one core. Untrained weights take as long as any."""
    import torch

    from sightloop.models.specialist.network import SpecialistNetwork

    network, pictures = SpecialistNetwork(1), torch.rand(2, 1, 3, 64, 64) * 255
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    settings = {"classes": 1, "size": list(_SIZE), "peaks": network.peaks(*pictures), "architecture": ARCHITECTURE}
    specialist = Specialist(Checkpoint("specialist", weights, settings), Compute(threads=1))
    frame = Frame(np.zeros((*_SIZE[::-1], 3), np.uint8), _SIZE)
    return min(timeit.repeat(lambda: specialist.detect(frame), number=1, repeat=20))
