"""Choosing how OpenVINO runs a network. The CPU plays the part of an Intel GPU, and of an ARM processor."""

import platform

import numpy as np
import pytest
import torch

from sightloop.models.compute import Compute
from sightloop.models.runtimes import Graph, openvino
from sightloop.models.runtimes.openvino import OpenVinoNetwork, Target
from sightloop.models.runtimes.openvino_import import ops, ov

ON_GPU = Target("GPU.1", "f16")


class Tiny(torch.nn.Conv2d):
    def forward(self, image):
        return (super().forward(image),)


@pytest.fixture
def graph(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return Graph("tiny", lambda: (Tiny(3, 4, 3), (32, 32)))


def pretend_gpu(monkeypatch, behaviour):
    class Core(ov.Core):
        available_devices = ("CPU", "GPU.0", "GPU.1")

        def get_property(self, device, name):
            names = {"GPU.0": "NVIDIA T400", "GPU.1": "Intel(R) UHD Graphics"}
            return names.get(device) or super().get_property(device, name)

        def compile_model(self, model, device, options):
            if device != "CPU" and behaviour == "fails":
                raise RuntimeError("clBuildProgram")
            if device != "CPU" and behaviour == "is wrong":
                model = ov.Model([ops.relu(model.get_results()[0].input_value(0))], model.get_parameters())
            return super().compile_model(model, "CPU", options if device == "CPU" else {})

    monkeypatch.setattr(ov, "Core", Core)


@pytest.mark.parametrize(
    ("behaviour", "seconds", "used"),
    [("agrees", 0.1, True), ("agrees", 2, False), ("is wrong", 0.1, False), ("fails", 0.1, False)],
)
def test_an_intel_gpu_is_used_only_if_it_is_quicker_and_agrees(graph, monkeypatch, behaviour, seconds, used):
    pretend_gpu(monkeypatch, behaviour)
    monkeypatch.setattr(openvino._Compiler, "_seconds", lambda _, target: seconds if target == ON_GPU else 1)
    assert (OpenVinoNetwork(graph, Compute(intel_gpu=True)).target == ON_GPU) == used
    assert OpenVinoNetwork(graph, Compute()).target.device == "CPU"


def test_on_arm_the_precision_is_timed_once(graph, monkeypatch):
    timings = iter([[3.0], [1.0]])
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(openvino.timeit, "repeat", lambda *_, **__: next(timings))
    first, second = (OpenVinoNetwork(graph, Compute()) for _ in range(2))
    assert first.target == second.target == Target("CPU", "f16")
    assert first(np.zeros((32, 32, 3), np.uint8))[0].shape == (1, 4, 30, 30)
