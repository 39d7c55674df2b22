"""Training the specialist, from scratch at first and then from where the last round left it."""

import copy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from sightloop.adapter.methods import Lesson
from sightloop.adapter.methods.crops import CropSampler
from sightloop.adapter.methods.targets import detection_loss, make_targets
from sightloop.adapter.training.muon import Muon
from sightloop.boxes import areas, as_boxes, rescale
from sightloop.models.mixed_precision import autocast, quick_dtype
from sightloop.models.runtime import device
from sightloop.models.runtime_torch import load_weights
from sightloop.models.specialist_network import SpecialistNetwork
from sightloop.pictures import decompress, size_of, within
from sightloop.types import Checkpoint, Size

_STEPS = 400
_CROPS = 16
_CPU_SHARDS = 2
"""Threads that each take a part of every batch. The network is too small for its own operations to share cores well."""
_OBJECT_SIDE, _SMALL_OBJECT_SIDE = 32, 28
"""Frames are scaled until the median object's area is the first squared, and three in four reach the second."""
_LONGEST_SIDE = 960


def train_specialist(lesson: Lesson, progress: Callable[[float], None]) -> Checkpoint:
    torch.manual_seed(lesson.seed)
    classes = len(lesson.classes)
    network = SpecialistNetwork(classes)
    if lesson.previous:
        load_weights(network, lesson.previous.weights, whole=True)
    network.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    size = _input_size(lesson)
    sampler = CropSampler(lesson.batches, size, np.random.default_rng(lesson.seed))

    steps = max(round(_STEPS * lesson.effort), 1)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda step: min((step + 1) / 20, 1, 1.4 * (1 - step / steps)))
        for each in _optimisers(network)
    ]
    shards = 1 if device() == "cuda" else _CPU_SHARDS
    # The copies share the weights, but each has its own running statistics.
    copies = [copy.deepcopy(network, {id(each): each for each in network.parameters()}) for _ in range(shards - 1)]
    networks, samplers = [network, *copies], [sampler.spawn() for _ in range(shards)]
    threads = torch.get_num_threads()
    torch.set_num_threads(max(threads // shards, 1))
    try:
        with ThreadPoolExecutor(min(shards, threads)) as executor:
            for step in range(steps):
                gradients = executor.map(_gradients, networks, samplers, [_CROPS // shards] * shards)
                for parameter, *parts in zip(network.parameters(), *gradients, strict=True):
                    parameter.grad = sum(parts) / shards
                for schedule in schedules:
                    schedule.optimizer.step()
                    schedule.step()
                progress((step + 1) / steps)
    finally:
        torch.set_num_threads(threads)

    weights = {name: value.cpu().contiguous().numpy() for name, value in network.state_dict().items()}
    crops = [sampler.sample() for _ in range(8 * _CROPS)]
    peaks = network.peaks(_tensor([c.image for c in crops]).float(), _tensor([c.background for c in crops]).float())
    settings = {"classes": classes, "size": list(size), "peaks": peaks if np.isfinite(peaks).all() else []}
    return Checkpoint("specialist", weights, settings)


def _gradients(network: SpecialistNetwork, sampler: CropSampler, count: int) -> tuple[torch.Tensor, ...]:
    """Of the loss on that many new crops, for each of the network's parameters."""
    crops = [sampler.sample() for _ in range(count)]
    with autocast(_dtype() == torch.bfloat16):
        logits, reaches = network(_tensor([c.image for c in crops]), _tensor([c.background for c in crops]))
    loss = detection_loss(logits, reaches, make_targets(crops, logits.shape[1], device()))
    return torch.autograd.grad(loss, list(network.parameters()))


def _optimisers(network: SpecialistNetwork) -> list[torch.optim.Optimizer]:
    """Muon for the convolutions, which it trains in far fewer steps."""
    kernels, others = [], []
    for parameter in network.parameters():
        if parameter.ndim == 4 and parameter is not network.head.weight:
            kernels.append(parameter)
        else:
            others.append(parameter)
    return [
        Muon(kernels, lr=0.02, momentum=0.9, weight_decay=0.05),
        torch.optim.AdamW(others, lr=6e-3, weight_decay=0, fused=True),
    ]


def _input_size(lesson: Lesson) -> Size:
    width, height = size_of(decompress(lesson.batches[-1].background))
    boxes = [
        rescale(as_boxes(region.box for region in example.objects()), example.size, (width, height))
        for batch in lesson.batches
        for example in batch.examples
    ]
    small, median = np.percentile(np.sqrt(areas(np.concatenate(boxes))), [25, 50]).tolist()
    scale = min(max(_OBJECT_SIDE / median, _SMALL_OBJECT_SIDE / max(small, 1)), 2)
    width, height = (max(round(side / 16), 4) * 16 for side in within((width * scale, height * scale), _LONGEST_SIDE))
    if lesson.previous:
        # Each new size costs a conversion, so a near one is kept.
        old_width, old_height = lesson.previous.settings["size"]
        if 0.85 < width / old_width < 1.18 and 0.85 < height / old_height < 1.18:
            return old_width, old_height
    return width, height


def _dtype() -> torch.dtype:
    """Never float16, whose gradients would need scaling."""
    return torch.bfloat16 if quick_dtype() == torch.bfloat16 else torch.float32


def _tensor(images: list[np.ndarray]) -> torch.Tensor:
    pixels = torch.from_numpy(np.stack(images)).to(device()).permute(0, 3, 1, 2)
    return pixels.to(_dtype())
