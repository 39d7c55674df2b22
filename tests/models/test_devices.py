"""What the `device` setting comes to, on machines that are made up here."""

import subprocess
import warnings

import pytest
import torch

from sightloop.config import load_settings
from sightloop.core.errors import InputError
from sightloop.models import devices
from sightloop.models.devices import choose_devices

OLD, FULL, GOOD = ("Tesla P40", (6, 1), 20e9), ("Tesla T4", (7, 5), 0.3e9), ("RTX A4000", (8, 6), 15e9)


@pytest.fixture
def machine(monkeypatch):
    def with_gpus(*gpus):
        ones = torch.ones
        monkeypatch.setattr(devices, "_has_nvidia_driver", lambda: True)
        monkeypatch.setattr(torch.version, "cuda", "13.0")
        monkeypatch.setattr(torch, "ones", lambda *shape, dtype, device: ones(*shape))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(gpus))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(gpus))
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"])
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: gpus[index][0])
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: gpus[index][1])
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda index: (gpus[index][2], 0))

    monkeypatch.setattr(devices, "_has_intel_gpu", lambda: False)
    monkeypatch.setattr(devices, "_has_nvidia_driver", lambda: False)
    return with_gpus


@pytest.mark.parametrize(
    ("gpus", "asked", "used", "fell_back", "words"),
    [
        ([GOOD, GOOD], "auto", ("cuda:0", "cuda:1"), False, "Using cuda:0 (RTX A4000), cuda:1 (RTX A4000), which"),
        ([GOOD, GOOD], "cuda:1", ("cuda:1",), False, "Using cuda:1 (RTX A4000), which"),
        ([GOOD], "cpu", (), False, "Using the CPU, as asked"),
        ([GOOD], "cuda:1", (), True, "Using the CPU: cuda:1 can't be used: the last GPU is cuda:0"),
        ([OLD], "auto", (), True, "cuda:0 (Tesla P40) can't be used: it is sm_61, and this PyTorch needs sm_75"),
        ([FULL, GOOD], "cuda", ("cuda:1",), True, "cuda:0 (Tesla T4) can't be used: only 0.3 GB of its memory is free"),
        (None, "auto", (), False, "Using the CPU: there is no NVIDIA driver"),
        (None, "cuda", (), True, "Using the CPU: there is no NVIDIA driver"),
    ],
)
def test_it_says_what_is_used_and_why(machine, gpus, asked, used, fell_back, words):
    if gpus:
        machine(*gpus)
    chosen = choose_devices(asked)
    assert (chosen.gpus, chosen.fell_back) == (used, fell_back)
    assert words in chosen.summary


def test_a_driver_that_is_too_old_is_named(machine, monkeypatch):
    machine()
    warning = "The NVIDIA driver on your system is too old (found version 11040). Please update"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: warnings.warn(warning, stacklevel=1))
    assert choose_devices("auto").summary.endswith("driver on your system is too old (found version 11040)")


def test_a_trial_that_crashes_costs_only_the_gpu(machine, monkeypatch):
    machine(GOOD)
    monkeypatch.setattr(subprocess, "run", lambda command, **_: subprocess.CompletedProcess(command, -11, "", ""))
    chosen = choose_devices("auto", for_workers=True)
    assert chosen.summary == "Using the CPU: cuda can't be used: a trial run crashed (status -11)"


def test_the_trial_in_another_process_finds_what_is_really_there(monkeypatch):
    monkeypatch.setattr(devices, "_has_nvidia_driver", lambda: True)
    chosen = choose_devices("auto", for_workers=True)
    assert len(chosen.gpus) == torch.cuda.device_count()
    assert "crashed" not in chosen.summary


def test_the_setting_is_checked():
    assert load_settings(None, device=" CUDA:1").device == "cuda:1"
    with pytest.raises(InputError, match="it must be auto, cpu, cuda, or cuda:N"):
        load_settings(None, device="gpu")
