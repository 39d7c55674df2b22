"""How the threads of one process share a GPU."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from sightloop.core.errors import OutOfGpuMemory
from sightloop.models.runtimes import gpu as gpus
from sightloop.models.runtimes.gpu import Gpu
from testbed.processes import wait_for


class Doubler:
    """It holds its first batch until it is let go."""

    def __init__(self, fits=8):
        self.most_batch, self.fits, self.batches = 8, fits, []
        self.started, self.go = threading.Event(), threading.Event()

    def run_batch(self, inputs):
        self.started.set()
        self.go.wait()
        if len(inputs) > self.fits:
            raise torch.OutOfMemoryError
        self.batches.append(len(inputs))
        return [2 * each for each in inputs]


def ask_while_busy(network, count):
    gpu = Gpu("cpu:0")
    with ThreadPoolExecutor(count) as executor:
        first = executor.submit(gpu.run, network, 0)
        network.started.wait()
        rest = [executor.submit(gpu.run, network, number) for number in range(1, count)]
        wait_for(lambda: len(gpu._requests) == count)
        network.go.set()
        return [each.result() for each in [first, *rest]]


@pytest.mark.parametrize(("fits", "batches"), [(8, [1, 8, 2, 1]), (3, [1, 2, 2, 2, 2, 2, 1])])
def test_waiting_frames_go_together_and_a_batch_that_does_not_fit_is_halved(fits, batches):
    network = Doubler(fits)
    assert ask_while_busy(network, 12) == [2 * number for number in range(12)]
    assert network.batches == batches


def test_a_frame_that_does_not_fit_by_itself_fails_and_the_next_is_served():
    gpu, network = Gpu("cpu:0"), Doubler(fits=0)
    network.go.set()
    with pytest.raises(OutOfGpuMemory, match="cpu:0 has too little free memory"):
        gpu.run(network, 1)
    network.fits = 1
    assert gpu.run(network, 1) == 2


def test_a_training_step_waits_for_the_frames(monkeypatch):
    monkeypatch.setattr(gpus, "_LONGEST_YIELD", 60)
    gpu, network = Gpu("cpu:0"), Doubler()
    with ThreadPoolExecutor(1) as executor:
        executor.submit(gpu.run, network, 1)
        network.started.wait()
        threading.Timer(0.1, network.go.set).start()
        with gpu.training_step():
            assert network.batches == [1]
