"""Training the specialist, from scratch at first and then from where the last round left it."""

import copy
import itertools
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import torch

from sightloop.adapter.training import TrainingJob
from sightloop.adapter.training.gpu_sharing import training_round, training_step
from sightloop.adapter.training.specialist.crops import CropSampler
from sightloop.adapter.training.specialist.muon import Muon
from sightloop.adapter.training.specialist.targets import Targets, detection_loss, make_targets
from sightloop.core.boxes import areas, as_boxes, rescale
from sightloop.core.pictures import decompress, fit_within, size_of
from sightloop.core.types import Checkpoint, Size
from sightloop.models.mixed_precision import autocast, quick_dtype
from sightloop.models.runtimes.cuda_graph import CudaGraph
from sightloop.models.runtimes.gpu import gpu_at
from sightloop.models.specialist.network import SpecialistNetwork, network_of

_STEPS, _CROPS = 400, 16
"""Of an ordinary round, and in each step: about 20 s of two ordinary cores."""
_CPU_SHARDS = 2
"""Threads that each take a part of every batch. The network is too small for its own operations to share cores well."""
_EAGER_STEPS = 3
"""Before a step is captured as a CUDA graph, so that the optimisers and libraries have made their state."""
_OBJECT_SIDE, _SMALL_OBJECT_SIDE = 24, 21
"""Frames are scaled until the median object's area is the first squared, and three in four reach the second."""
_LONGEST_SIDE = 960


def train_specialist(job: TrainingJob, progress: Callable[[float], None]) -> Checkpoint:
    with training_round(job.device):
        return _train(job, progress)


def _train(job: TrainingJob, progress: Callable[[float], None]) -> Checkpoint:
    torch.manual_seed(job.seed)
    classes, device = len(job.classes), job.device
    network = network_of(job.previous) if job.previous else SpecialistNetwork(classes)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    size = _input_size(job)
    sampler = CropSampler(job.batches, size, np.random.default_rng(job.seed))

    steps = max(round(_STEPS * job.effort), 1)
    optimisers = _optimisers(network, device)
    rates = [(group["lr"], group["lr"].clone()) for optimiser in optimisers for group in optimiser.param_groups]
    train_steps = _steps_on_cpu if device == "cpu" else _steps_on_gpu
    with closing(train_steps(network, optimisers, sampler, job)) as stepper:
        for step in range(steps):
            for rate, full_rate in rates:
                rate.copy_(full_rate * min((step + 1) / 20, 1, 1.4 * (1 - step / steps)))
            next(stepper)
            progress((step + 1) / steps)

    weights = {name: value.cpu().contiguous().numpy() for name, value in network.state_dict().items()}
    images, backgrounds, *_ = _draw(sampler, 8 * _CROPS, classes)
    peaks = network.peaks(*(each.to(device).permute(0, 3, 1, 2).float() for each in (images, backgrounds)))
    settings = {"classes": classes, "size": list(size), "peaks": peaks if np.isfinite(peaks).all() else []}
    return Checkpoint("specialist", weights, settings | {"architecture": network.architecture})


def _steps_on_cpu(
    network: SpecialistNetwork, optimisers: Sequence[torch.optim.Optimizer], sampler: CropSampler, job: TrainingJob
) -> Generator[None]:
    """Takes one training step each time that it is advanced."""

    def shard(own_network: SpecialistNetwork, own_sampler: CropSampler) -> tuple[torch.Tensor, ...]:
        return _gradients(own_network, "cpu", *_draw(own_sampler, _CROPS // _CPU_SHARDS, len(job.classes)))

    # The copies share the weights, but each has its own running statistics.
    shared = {id(each): each for each in network.parameters()}
    copies = [copy.deepcopy(network, dict(shared)) for _ in range(_CPU_SHARDS - 1)]
    samplers = [sampler.spawn() for _ in range(_CPU_SHARDS)]
    threads = torch.get_num_threads()
    torch.set_num_threads(max(threads // _CPU_SHARDS, 1))
    try:
        with ThreadPoolExecutor(min(_CPU_SHARDS, threads)) as executor:
            while True:
                shards = executor.map(shard, [network, *copies], samplers)
                _update(network, optimisers, [torch.stack(parts).mean(0) for parts in zip(*shards, strict=True)])
                yield
    finally:
        torch.set_num_threads(threads)


def _steps_on_gpu(
    network: SpecialistNetwork, optimisers: Sequence[torch.optim.Optimizer], sampler: CropSampler, job: TrainingJob
) -> Generator[None]:
    """The same. The GPU works on one batch while the next is drawn."""

    def learn(*batch: torch.Tensor) -> Sequence[torch.Tensor]:
        _update(network, optimisers, _gradients(network, job.device, *batch))
        return ()

    # The eager steps before the capture are meant.
    warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
    take_step: Callable[..., object] = learn
    for step in itertools.count():
        batch = _draw(sampler, _CROPS, len(job.classes))
        with training_step(job.device):
            batch = [part.to(job.device) for part in batch]
            if step == _EAGER_STEPS and gpu_at(job.device).is_cuda:
                take_step = CudaGraph(learn, batch)
            take_step(*batch)
        yield


def _draw(sampler: CropSampler, count: int, classes: int) -> list[torch.Tensor]:
    """That many new crops and their backgrounds, as (count, side, side, 3) bytes, and then their `Targets`."""
    crops = [sampler.sample() for _ in range(count)]
    images = torch.from_numpy(np.stack([crop.image for crop in crops]))
    backgrounds = torch.from_numpy(np.stack([crop.background for crop in crops]))
    return [images, backgrounds, *make_targets(crops, classes)]


def _gradients(
    network: SpecialistNetwork, device: str, images: torch.Tensor, backgrounds: torch.Tensor, *targets: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    """Of the loss, for each of the network's parameters."""
    # Never float16, whose gradients would need scaling.
    dtype = torch.bfloat16 if quick_dtype(device) == torch.bfloat16 else torch.float32
    with autocast(device, dtype):
        logits, reaches = network(*(each.permute(0, 3, 1, 2).to(dtype) for each in (images, backgrounds)))
    return torch.autograd.grad(detection_loss(logits, reaches, Targets(*targets)), list(network.parameters()))


def _update(
    network: SpecialistNetwork, optimisers: Sequence[torch.optim.Optimizer], gradients: Sequence[torch.Tensor]
) -> None:
    for parameter, gradient in zip(network.parameters(), gradients, strict=True):
        # The fused optimiser needs a gradient to lie in memory as its parameter does.
        parameter.grad = torch.empty_like(parameter).copy_(gradient)
    for optimiser in optimisers:
        optimiser.step()


def _optimisers(network: SpecialistNetwork, device: str) -> list[torch.optim.Optimizer]:
    """Muon for the convolutions, which it trains in far fewer steps."""
    kernels, others = [], []
    for parameter in network.parameters():
        if parameter.ndim == 4 and parameter is not network.head.weight:
            kernels.append(parameter)
        else:
            others.append(parameter)
    kernel_rate, other_rate = torch.tensor(0.02).to(device), torch.tensor(6e-3).to(device)
    return [
        Muon(kernels, kernel_rate, momentum=0.9, weight_decay=0.05),
        torch.optim.AdamW(others, other_rate, weight_decay=0, fused=True, capturable=other_rate.is_cuda),
    ]


def _input_size(job: TrainingJob) -> Size:
    width, height = size_of(decompress(job.batches[-1].background))
    boxes = []
    for example in itertools.chain.from_iterable(batch.examples for batch in job.batches):
        boxes.append(rescale(as_boxes(region.box for region in example.objects()), example.size, (width, height)))
    small, median = np.percentile(np.sqrt(areas(np.concatenate(boxes))), [25, 50]).tolist()
    scale = min(max(_OBJECT_SIDE / median, _SMALL_OBJECT_SIDE / max(small, 1)), 2)
    width, height = (
        max(round(side / 16), 4) * 16 for side in fit_within((width * scale, height * scale), _LONGEST_SIDE)
    )
    if job.previous:
        # Each new size costs a conversion, so a near one is kept.
        old_width, old_height = job.previous.settings["size"]
        if 0.85 < width / old_width < 1.18 and 0.85 < height / old_height < 1.18:
            return old_width, old_height
    return width, height
