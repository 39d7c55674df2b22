"""Every training and inference step, on a GPU that only checks where each tensor is."""

import numpy as np
import pytest
import torch

from sightloop.adapter.recipe import Recipe
from sightloop.adapter.training import load_method
from sightloop.adapter.training.finetune import training
from sightloop.config import Settings
from sightloop.models.bases.base import load_base
from sightloop.models.compute import Compute
from sightloop.models.runtimes import pytorch
from sightloop.models.runtimes.gpu import Gpu
from sightloop.models.runtimes.tracing import NotTraceable
from sightloop.models.trained import load_detector
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import true_batch
from tests import tiny
from tests.fake_cuda import DEVICE, FakeCuda

FRAME = SimulatedCamera().frame(0)


@pytest.fixture(autouse=True)
def fake_cuda(monkeypatch):
    def refuse(*_):
        raise NotTraceable("a trace is made below the level at which devices are followed")

    monkeypatch.setattr(Gpu, "run", torch.no_grad()(lambda _, network, input: network.run_batch([input])[0]))
    monkeypatch.setattr(pytorch, "trace", refuse)
    monkeypatch.setattr(training, "_GPU_BATCH", 2)
    with FakeCuda():
        yield


def train_and_serve(method, base="a/base", **settings):
    recipe = Recipe(base, ["person"], Settings(effort=2 / 400, **settings), Compute(DEVICE))
    checkpoint = load_method(method)(recipe.training_job([true_batch(range(0, 40, 10))], None, False, 0), float)
    assert all(np.isfinite(each).all() for each in checkpoint.weights.values())
    assert np.isfinite(load_detector(checkpoint, Compute(DEVICE)).detect(FRAME).boxes).all()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there + torch.ones(2, 2),
        lambda there: torch.cat([there.exp(), torch.ones(2, 2)]),
        lambda there: torch.nn.Linear(2, 2)(there),
        lambda there: torch.nn.Linear(2, 2).to(DEVICE)(there.cpu()),
        lambda there: there.sum(0).numpy(),
    ],
)
def test_a_tensor_on_the_wrong_device_fails(mistake):
    with pytest.raises((RuntimeError, TypeError), match=r"device|GPU"):
        mistake(torch.ones(2, 2).to(DEVICE))


def test_the_base_looks(tiny_base):
    base = load_base(tiny_base, ["person"], Compute(DEVICE))
    assert len(base.published.detect(FRAME))


def test_the_specialist_trains_and_serves():
    train_and_serve("specialist")


def test_the_base_is_fine_tuned_and_serves(tiny_base):
    train_and_serve("finetune", tiny_base)


def test_a_rival_trains_with_source_images(tmp_path):
    tiny.save_faster_rcnn(tmp_path / "tiny.pth")
    source = tiny.save_stills(tmp_path, SimulatedCamera(2), [0, 50])
    train_and_serve("finetune", str(tmp_path / "tiny.pth"), source=source, adversary="da-im-roi")
