"""What the `device` setting comes to on this machine, and why."""

import ctypes
import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from sightloop.models.compute import Compute
from sightloop.models.runtimes import probe
from sightloop.models.runtimes.probe import Probe

_log = logging.getLogger(__name__)

_PROBING_SECONDS = 120


@dataclass(frozen=True)
class Devices:
    gpus: tuple[str, ...] = ()
    """PyTorch's names for the NVIDIA GPUs to use."""
    intel_gpu: bool = False
    summary: str = ""
    """For the user."""
    fell_back: bool = False
    """Whether a GPU that was asked for, or that is there, can't be used."""

    def announce(self) -> None:
        _log.log(logging.WARNING if self.fell_back else logging.INFO, self.summary)

    def compute(self, threads: int = 0, streams: int = 1, gpu: int = 0) -> Compute:
        """`gpu` is a position in `gpus`."""
        return Compute(self.gpus[gpu] if self.gpus else "cpu", threads, streams, self.intel_gpu)


def choose_devices(asked: str, most_gpus: int | None = None, for_workers: bool = False) -> Devices:
    """`for_workers` tries the GPUs in a process of their own, so that this one holds none of their memory."""
    if asked == "cpu":
        return Devices(summary="Using the CPU, as asked")
    if not _has_nvidia_driver():
        return _without_cuda(asked, "there is no NVIDIA driver", fell_back=asked != "auto")

    usable, problems = [], []
    for tried in _probe_apart(asked) if for_workers else probe.probe_gpus(asked):
        title = f"{tried.device} ({tried.name})" if tried.name else tried.device
        if tried.problem:
            problems.append(f"{title} can't be used: {tried.problem}")
        else:
            usable.append((tried.device, title))
        if len(usable) == most_gpus:
            break
    if not usable:
        return _without_cuda(asked, "; ".join(problems), fell_back=True)
    gpus, titles = zip(*usable, strict=True)
    summary = "; ".join([f"Using {', '.join(titles)}, which passed a trial run", *problems])
    return Devices(gpus, summary=summary, fell_back=bool(problems))


def hide_gpus() -> None:
    """For a process that trains on the CPU. PyTorch's optimisers would else open a GPU, even one that can't be used."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def _has_nvidia_driver() -> bool:
    """Loaded as CUDA itself loads it, since a container's or WSL's may be in no list of libraries."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _probe_apart(asked: str) -> Iterator[Probe]:
    command = [sys.executable, "-P", "-m", probe.__name__, asked]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=_PROBING_SECONDS)
    except subprocess.TimeoutExpired:
        yield Probe("cuda", problem="a trial run hung")
        return
    yield from msgspec.json.Decoder(Probe).decode_lines(done.stdout)
    if done.returncode:
        last_words = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
        yield Probe("cuda", problem=f"a trial run crashed ({last_words})")


def _without_cuda(asked: str, why: str, fell_back: bool) -> Devices:
    intel_gpu = asked == "auto" and _has_intel_gpu()
    used = "the CPU, and the Intel GPU wherever it is quicker and agrees" if intel_gpu else "the CPU"
    return Devices((), intel_gpu, f"Using {used}: {why}", fell_back)


def _has_intel_gpu() -> bool:
    # Importing OpenVINO takes a moment, so only a machine with some GPU asks it.
    if not (Path("/dev/dri").exists() or Path("/dev/dxg").exists()):
        return False
    from sightloop.models.runtimes.openvino import find_intel_gpu
    from sightloop.models.runtimes.openvino_import import ov

    return find_intel_gpu(ov.Core()) is not None
