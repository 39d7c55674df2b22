"""The GPU's runtime against plain PyTorch on the CPU."""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import torch

from sightloop.core.types import Frame
from sightloop.models.bases.base import open_base
from sightloop.models.bases.huggingface_network import build_network
from sightloop.models.compute import CPU, Compute
from sightloop.models.folding import fold_batch_norms
from sightloop.models.runtimes import Graph
from sightloop.models.runtimes.agreement import busy_picture, difference
from sightloop.models.runtimes.pytorch import TorchNetwork
from sightloop.models.runtimes.tracing import NotTraceable, trace


class Formula(torch.nn.Module):
    def __init__(self, formula):
        super().__init__()
        self.convolution, self.formula = torch.nn.Conv2d(3, 3, 1, bias=False), formula
        torch.nn.init.ones_(self.convolution.weight)

    def forward(self, image):
        return (self.formula(self.convolution, image),)


def plainly(module, image):
    with torch.no_grad():
        return [output.numpy() for output in module(torch.tensor(image).permute(2, 0, 1)[None].float())]


def test_each_caller_gets_the_answer_for_its_own_picture(tiny_base, gpu):
    pictures = [busy_picture(128, 96, seed) for seed in range(1, 8)]
    if tiny_base.endswith(".pth"):
        ours, plain = (open_base(tiny_base).detector(["person"], 1, compute) for compute in (Compute(gpu), CPU))
        run, expect = (lambda image, d=d: [d.detect(Frame(image, (128, 96))).scores[:5]] for d in (ours, plain))
    else:
        graph = Graph("", lambda: build_network(Path(tiny_base), Fraction(4, 3), 1))
        module = graph.build()[0]
        run, expect = TorchNetwork(graph, gpu), lambda image: plainly(module, image)
    expected = [expect(picture) for picture in pictures]

    with ThreadPoolExecutor(len(pictures)) as executor:
        answers = list(executor.map(run, pictures * 2))

    for answer, own in zip(answers, expected * 2, strict=True):
        assert difference(answer, own) < 0.05
    if not tiny_base.endswith(".pth"):
        assert run.dtype == torch.float16
        assert all(function != run._forward for function in run._functions.values())


@pytest.mark.parametrize(
    ("formula", "dtype"),
    [
        (lambda convolution, image: convolution(image), torch.float16),
        (lambda convolution, image: convolution(1000 * image), torch.float32),
        (lambda convolution, image: convolution(image) * image.max().item(), torch.float32),
        (lambda convolution, image: convolution(image) / image.mean().item(), torch.float16),
        (lambda convolution, image: torch.zeros(1, 3, 8, 8, device=image.device)[:].copy_(image), torch.float16),
    ],
    ids=["plain", "overflows", "overflows later", "reads a value", "writes into a constant"],
)
def test_a_network_that_resists_half_precision_or_tracing_is_still_right(formula, dtype, gpu):
    network = TorchNetwork(Graph("", lambda: (Formula(formula), (8, 8))), gpu)
    for seed in 1, 2:
        picture = np.random.default_rng(seed).integers(0, 100 * seed, (8, 8, 3), np.uint8)
        assert network(picture)[0] == pytest.approx(plainly(Formula(formula), picture)[0], rel=0.002)
    assert network.dtype == dtype


def test_a_trace_works_out_once_what_the_input_does_not_change():
    traced = trace(lambda values: [values * torch.arange(3).exp().sin()], torch.ones(3))
    assert sum(node.op == "call_function" for node in traced.graph.nodes) == 1
    assert traced(torch.full([3], 2.0))[0].tolist() == pytest.approx(2 * np.sin(np.exp([0, 1, 2])), abs=1e-5)
    with pytest.raises(NotTraceable):
        trace(lambda values: [values[values > 0]], torch.ones(3))


@pytest.mark.parametrize("trained", [False, True])
def test_folding_changes_neither_outputs_nor_gradients(trained):
    def build():
        torch.manual_seed(0)
        layers = torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.ReLU(), torch.nn.BatchNorm2d(4)
        network = torch.nn.Sequential(*layers)
        network(torch.randn(2, 3, 8, 8) * 3 + 1)
        return network.eval().requires_grad_(trained)

    plain, folded, image = build(), build(), torch.randn(1, 3, 8, 8)
    fold_batch_norms(folded, image)
    assert folded[1](image) is image
    torch.testing.assert_close(folded(image), plain(image))
    if trained:
        torch.testing.assert_close(
            *(torch.autograd.grad(n(image).sum(), list(n.parameters())) for n in (folded, plain))
        )
