"""Checks and times the GPU path, beside eager PyTorch in float32 at batch 1. It needs no network and no videos.

It fails if the GPU's answers differ from the CPU's.
"""

import argparse
import contextlib
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from benchmarks.untrained import save_untrained_detr
from sightloop.adapter.training import TrainingJob
from sightloop.adapter.training.finetune import queries, training
from sightloop.adapter.training.specialist import training as specialist
from sightloop.config import Settings
from sightloop.core.batch import Batch, Example
from sightloop.core.boxes import as_boxes, rescale
from sightloop.core.pictures import compress, decompress, resize
from sightloop.core.precision import average_precision
from sightloop.core.tiers import Tier
from sightloop.core.types import Frame
from sightloop.models import runtimes
from sightloop.models.bases.base import open_base
from sightloop.models.bases.huggingface import proportions_of
from sightloop.models.compute import Compute
from sightloop.models.devices import choose_devices
from sightloop.models.runtimes.agreement import MOST_DIFFERENCE, busy_picture
from sightloop.models.runtimes.gpu import gpu_at
from sightloop.models.specialist.detector import Specialist
from sightloop.models.weights import load_weights
from sightloop.service.launch import launch
from sightloop.service.request import Request
from sightloop.service.supervisor import Supervisor
from sightloop.stream import simulated
from testbed.videos import encode

SIZE, FPS = (768, 576), 5
CALLERS = 16
SECONDS = 4
"""For each timing of inference."""
WATCH_SECONDS, SETTLING_SECONDS = 15, 60


class EagerNetwork:
    """The baseline. It stands where the product's runtime does, so both share their resizing and post-processing."""

    def __init__(self, graph, compute):
        self._module, self.size = graph.build()
        load_weights(self._module, graph.weights)
        self._module.eval().to(compute.device)
        self._device = compute.device

    @torch.inference_mode()
    def __call__(self, *images):
        tensors = [torch.from_numpy(image).to(self._device).permute(2, 0, 1)[None].float() for image in images]
        return [output.cpu().numpy() for output in self._module(*tensors)]


def eager_inference():
    return mock.patch.object(runtimes, "load", EagerNetwork)


@contextlib.contextmanager
def eager_training():
    with (
        mock.patch.multiple(specialist, _CROPS=1, _EAGER_STEPS=-1, quick_dtype=lambda _: torch.float32),
        mock.patch.multiple(queries, fold_batch_norms=lambda *_: None, quick_dtype=lambda _: torch.float32),
        mock.patch.multiple(training, _GPU_BATCH=1, quick_dtype=lambda _: torch.float32),
    ):
        yield


def scene(indices):
    """The simulated camera at an ordinary camera's size: its frames, and a batch with their true labels."""
    camera, frames, examples = simulated.SimulatedCamera(), [], []
    for index in indices:
        frames.append(Frame(resize(camera.frame(index).image, SIZE), SIZE))
        regions = camera.regions(index)
        boxes = rescale(as_boxes(region.box for region in regions), simulated.SIZE, SIZE).tolist()
        regions = tuple(replace(region, box=tuple(box)) for region, box in zip(regions, boxes, strict=True))
        examples.append(Example(compress(frames[-1].image), SIZE, regions))
    background = np.median([frame.image for frame in frames[::4]], axis=0).astype(np.uint8)
    return frames, Batch(compress(background), tuple(examples), (0.5,))


def with_peak_memory(device, measure, *arguments):
    """What `measure` returns, and the most GB that PyTorch held meanwhile."""
    gpu_at(device).free_memory()
    torch.cuda.reset_peak_memory_stats(device)
    before = torch.cuda.memory_reserved(device)
    return measure(*arguments), (torch.cuda.max_memory_reserved(device) - before) / 1e9


def frames_a_second(detector, frames, background, callers):
    def call_for(seconds):
        count, until = 0, time.perf_counter() + seconds
        while time.perf_counter() < until:
            detector.detect(frames[count % len(frames)], background)
            count += 1
        return count

    detector.detect(frames[0], background)
    with ThreadPoolExecutor(callers) as executor:
        # The first batch of each size is slow.
        for _ in range(3 if callers > 1 else 1):
            list(executor.map(call_for, [SECONDS / 8] * callers))
        start = time.perf_counter()
        return sum(executor.map(call_for, [SECONDS] * callers)) / (time.perf_counter() - start)


def steps_a_second(train, job):
    """Over the second half of a round."""
    times = []
    train(job, lambda _: times.append(time.perf_counter()))
    times = times[len(times) // 2 :]
    return (len(times) - 1) / (times[-1] - times[0])


def row(name, ours, eager, ours_memory=None, eager_memory=None):
    memory = f"{ours_memory:.2f}, {eager_memory:.2f}" if ours_memory is not None else ""
    print(f"| {name} | {ours:.1f} | {eager:.1f} | {ours / eager:.1f} | {memory} |", flush=True)


def time_inference(name, load, frames, background, device):
    """Returns the frames a second of the product with many callers, and of the baseline."""

    def measure(*callers):
        detector = load(Compute(device))
        return [frames_a_second(detector, frames, background, count) for count in callers]

    with eager_inference():
        (eager,), eager_memory = with_peak_memory(device, measure, 1)
    (alone, together), memory = with_peak_memory(device, measure, 1, CALLERS)
    row(f"{name}, frames a second, one caller", alone, eager)
    row(f"{name}, frames a second, {CALLERS} callers", together, eager, memory, eager_memory)
    return together, eager


def time_training(name, train, job, batch):
    with eager_training():
        eager, eager_memory = with_peak_memory(job.device, steps_a_second, train, job)
    ours, memory = with_peak_memory(job.device, steps_a_second, train, job)
    row(f"{name}, steps a second, at batch {batch}", ours, eager)
    row(f"{name}, pictures a second", ours * batch, eager, memory, eager_memory)


def share_served(folder, base, video, cameras, device):
    """Of the time in a live watch, for which the base kept pace with every frame."""
    listed = [{"name": str(number), "source": str(video)} for number in range(cameras)]
    request, samples = Request(folder, Settings(base=base, device=device, cameras=listed), live=True), []
    with launch(request, lambda _: None) as (run, plan), contextlib.suppress(StopIteration):
        supervisor = Supervisor(run, plan, print)

        def sample():
            in_full = [camera.tier is Tier.BEST for camera in supervisor.state.cameras.values()]
            if samples or all(in_full) or supervisor.elapsed > SETTLING_SECONDS:
                samples.append((supervisor.elapsed, np.mean(in_full)))
            if samples and samples[-1][0] - samples[0][0] > WATCH_SECONDS:
                raise StopIteration

        supervisor.supervise(None, sample)
    return np.mean([share for _, share in samples])


def cameras_served(folder, base, frames, device, frame_rate):
    """The most that it finds in three tries, from what the base's speed suggests. 0 if none keeps pace."""
    video = encode((frames[at % len(frames)].image for at in range(100 * FPS)), folder / "camera.mp4", SIZE, FPS)
    for share in 0.8, 0.6, 0.3:
        cameras = max(round(share * frame_rate / FPS), 1)
        if share_served(folder / f"run-{share}", base, video, cameras, device) >= 0.95:
            return cameras
    return 0


def base_agrees(load, device):
    """Every query's logits and box, against how much they vary from picture to picture."""
    outputs = []
    for runtime, name, callers in (runtimes.load, device, CALLERS), (EagerNetwork, "cpu", 1):
        with mock.patch.object(runtimes, "load", runtime), ThreadPoolExecutor(callers) as executor:
            network = load(Compute(name))._network(proportions_of(SIZE))
            pictures = [busy_picture(*network.size, seed) for seed in range(1, 6)]
            outputs.append([np.stack(parts) for parts in zip(*executor.map(network, pictures), strict=True)])
    errors = [
        np.linalg.norm(ours - cpus) / np.linalg.norm(cpus - cpus.mean(0)) for ours, cpus in zip(*outputs, strict=True)
    ]
    print(
        "The base differs from the CPU by {:.1%} of the spread of its logits, and {:.1%} of its boxes'.".format(*errors)
    )
    return max(errors) <= MOST_DIFFERENCE


def specialist_agrees(checkpoint, background, device):
    """It was trained on the GPU, so this checks training too."""
    frames, unseen = scene(range(5000, 6000, 20))
    truth, scores = [example.regions for example in unseen.examples], []
    for runtime, name in (runtimes.load, device), (EagerNetwork, "cpu"):
        with mock.patch.object(runtimes, "load", runtime):
            detector = Specialist(checkpoint, Compute(name))
        scores.append(average_precision(truth, [detector.detect(frame, background) for frame in frames], 1).ap50[0])
    print("A specialist trained on the GPU scores AP50 {:.1f} there, and {:.1f} on the CPU.".format(*scores))
    return min(scores) >= 90 and abs(scores[0] - scores[1]) <= 1


def measure(folder, base, device):
    frames, batch = scene(range(0, 800, 8))
    background, job = decompress(batch.background), TrainingJob([batch], base, ["person"], None, 1, 0, device=device)
    checkpoint = specialist.train_specialist(job, float)

    def load_base(compute):
        return open_base(base).detector(["person"], 1, compute)

    print("\n| | ours | eager | times | peak GB: ours, eager |\n| --- | --- | --- | --- | --- |")
    ours, eager = time_inference("the base", load_base, frames, None, device)
    time_inference("a specialist", lambda compute: Specialist(checkpoint, compute), frames, background, device)
    time_training("training a specialist", specialist.train_specialist, job, specialist._CROPS)
    time_training("fine-tuning the base", training.train_finetune, replace(job, effort=0.15), training._GPU_BATCH)
    row(
        f"cameras served live at {FPS} frames a second", cameras_served(folder, base, frames, device, ours), eager / FPS
    )
    print()
    return all([base_agrees(load_base, device), specialist_agrees(checkpoint, background, device)])


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--device", default="cuda")
    options.add_argument("--base", help="a trained DETR, by folder or hub id, in place of an untrained one")
    arguments, start = options.parse_args(), time.monotonic()
    devices = choose_devices(arguments.device, most_gpus=1)
    if not devices.gpus:
        sys.exit(f"This needs an NVIDIA GPU. {devices.summary}")
    print(f"{devices.summary}. PyTorch {torch.__version__}.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        agrees = measure(folder, arguments.base or str(save_untrained_detr(folder / "base")), devices.gpus[0])
    print(f"It took {time.monotonic() - start:.0f} s.")
    sys.exit(0 if agrees else "The GPU disagrees with the CPU.")


if __name__ == "__main__":
    main()
