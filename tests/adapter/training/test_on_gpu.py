"""Both methods on a GPU, and what happens when its memory runs out."""

import numpy as np
import pytest
import torch

from sightloop.adapter.training import NoCandidate, TrainingJob
from sightloop.adapter.training.finetune import training
from sightloop.adapter.training.finetune.proposals import ProposalStudent
from sightloop.adapter.training.specialist import training as specialist
from sightloop.core.pictures import decompress
from sightloop.models.compute import Compute
from sightloop.models.trained import load_detector
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import ap50, true_batch
from tests import tiny


def job(device, steps, base="a/base"):
    return TrainingJob([true_batch(range(0, 400, 10))], base, ["person"], None, steps / 400, 0, device=device)


def test_a_specialist_learns_there_and_serves_there(gpu):
    taught, camera, unseen = job(gpu, 100), SimulatedCamera(), range(5000, 5400, 25)
    detector = load_detector(specialist.train_specialist(taught, float), Compute(gpu))
    background = decompress(taught.batches[0].background)
    assert ap50(camera, unseen, [detector.detect(camera.frame(index), background) for index in unseen]) > 80


def test_the_whole_base_is_fine_tuned_there(tiny_base, gpu, monkeypatch):
    monkeypatch.setattr(training, "_GPU_BATCH", 2)
    monkeypatch.setattr(training, "_reach", lambda *_: 1)
    first, second = (training.train_finetune(job(gpu, steps, tiny_base), float) for steps in (1, 2))
    name = next(name for name in first.weights if "backbone" in name)
    assert (first.weights[name] != second.weights[name]).any()
    assert all(np.isfinite(each).all() for each in second.weights.values())
    assert np.isfinite(load_detector(second, Compute(gpu)).detect(SimulatedCamera().frame(0)).boxes).all()


@pytest.mark.parametrize(("fits", "parts"), [(2, [2, 2] * 2), (0, None)])
def test_running_out_of_memory_splits_the_batch(tmp_path, monkeypatch, fits, parts):
    sizes, learn = [], ProposalStudent.learn

    def learn_if_it_fits(student, pictures):
        if len(pictures) > fits:
            raise torch.OutOfMemoryError
        sizes.append(len(pictures))
        return learn(student, pictures)

    tiny.save_faster_rcnn(tmp_path / "tiny.pth")
    monkeypatch.setattr(training, "_GPU_BATCH", 4)
    monkeypatch.setattr(ProposalStudent, "learn", learn_if_it_fits)
    if parts:
        training.train_finetune(job("cpu:0", 2, str(tmp_path / "tiny.pth")), float)
        assert sizes == parts
    else:
        with pytest.raises(NoCandidate, match="too little free memory"):
            training.train_finetune(job("cpu:0", 2, str(tmp_path / "tiny.pth")), float)
