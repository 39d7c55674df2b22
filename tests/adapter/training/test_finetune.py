"""Fine-tuning each family of base, on tiny untrained models."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from sightloop.adapter.recipe import Recipe
from sightloop.adapter.training.finetune import student, training
from sightloop.adapter.training.finetune.adversary import Adversary
from sightloop.adapter.training.finetune.losses import Head
from sightloop.adapter.training.finetune.pictures import draw
from sightloop.adapter.training.finetune.proposals import ProposalStudent
from sightloop.adapter.training.finetune.queries import QueryStudent
from sightloop.adapter.training.finetune.student import Outcome
from sightloop.config import Settings
from sightloop.core.pictures import compress
from sightloop.core.types import Frame, Region
from sightloop.models.bases.base import open_base
from sightloop.models.trained import load_detector
from sightloop.storage.versions import ModelStore
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import batch, found
from tests import tiny

BOX = (40, 30, 70, 60)
IMAGE = np.full((96, 128, 3), 40, np.uint8)
IMAGE[30:60, 40:70] = 250
EXAMPLE = replace(batch().examples[0], jpeg=compress(IMAGE), size=(128, 96), regions=(Region(BOX, 0, 1.0, score=0.9),))


@pytest.fixture(scope="module")
def faster_rcnn(tmp_path_factory):
    tiny.save_faster_rcnn(path := tmp_path_factory.mktemp("model") / "tiny.pth")
    return str(path)


@pytest.fixture
def base(tiny_base):
    return tiny_base


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    return tiny.save_stills(tmp_path_factory.mktemp("stills"), SimulatedCamera(2), range(0, 200, 50))


def train(base, steps, previous=None, classes=("person",), example=EXAMPLE, **settings):
    recipe = Recipe(base, classes, Settings(effort=steps / 400, **settings))
    return training.train_finetune(
        recipe.training_job([replace(batch(), examples=(example,))], previous, False, 0), float
    )


def spy(monkeypatch, kind, record):
    learn = kind.learn
    monkeypatch.setattr(kind, "learn", lambda self, pictures: record(pictures, learn(self, pictures)))


def test_the_loss_falls_and_the_stored_version_serves_what_was_trained(base, run, camera, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    # With no other class to hold, the loss is all about the labels.
    students, classes = [], [label for label in open_base(base).labels if label != "n/a"]
    for kind in QueryStudent, ProposalStudent:
        monkeypatch.setattr(kind, "rate", 1e-3)
    make = training._student
    monkeypatch.setattr(training, "_student", lambda *given: students.append(make(*given)) or students[0])
    ModelStore(run, camera).save(1, train(base, 40, classes=classes))
    trained = students[0][0]
    untrained = type(trained)(open_base(base), classes, (128, 96), 1, "cpu")
    unseen = [draw([EXAMPLE], trained.canvas, [99, at]) for at in range(4)]
    with torch.no_grad():
        before, after = (each.learn(unseen).loss for each in (untrained, trained))
    assert after < 0.95 * before

    network, pixels = trained.network.eval(), torch.tensor(IMAGE).permute(2, 0, 1)[None].float()
    with torch.no_grad():
        if base.endswith(".pth"):
            (output,) = network(pixels / 255)
            expected = output["scores"][output["labels"] == 1].numpy().max(initial=0)
        else:
            logits = network(pixels)[0][0]
            expected = (logits.softmax(1) if logits.shape[1] == 5 else logits.sigmoid())[:, 0].max()
    served = load_detector(ModelStore(run, camera).load(1)).detect(Frame(IMAGE, (128, 96)))
    assert served.scores[served.classes == 0].max(initial=0) == pytest.approx(float(expected), abs=0.03)


def test_a_large_backbone_stays_frozen_on_a_cpu_and_a_round_goes_on_from_the_last(base, monkeypatch):
    monkeypatch.setattr(student, "_MOST_CPU_BACKBONE", 0)
    first = train(base, 1)
    assert not any("backbone." in name and ".fpn." not in name for name in first.weights)
    second = train(base, 1, replace(first, weights={name: value + 0.01 for name, value in first.weights.items()}))
    assert all(np.abs(second.weights[name] - value - 0.01).max() < 0.001 for name, value in first.weights.items())


def test_a_base_that_already_agrees_with_the_labels_is_moved_less(faster_rcnn):
    published, moved = open_base(faster_rcnn).network(1).state_dict(), []
    for example in EXAMPLE, replace(EXAMPLE, base=found(BOX)):
        weights = train(faster_rcnn, 1, example=example).weights
        moved.append(sum(np.abs(value - published[name].numpy()).sum() for name, value in weights.items()))
    assert moved[1] == pytest.approx(moved[0] / 10, rel=0.1)


def test_source_and_target_alternate_with_64_regions_each_and_one_step_a_pair(faster_rcnn, stills, monkeypatch):
    events, step = [], torch.optim.AdamW.step

    def record(pictures, outcome):
        events.append(("source" if (pictures[0].labels == 1).all() else "target", len(outcome.regions[0])))
        return outcome

    spy(monkeypatch, ProposalStudent, record)
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda self: events.append("step") or step(self))
    train(faster_rcnn, 2, source=stills)
    assert events == [("source", 64), ("target", 64), "step"] * 2


def test_regions_are_sampled_from_more_proposals_than_serving_keeps(faster_rcnn, monkeypatch):
    counts, sample = [], ProposalStudent._sample

    def counted(self, picture, proposals):
        counts.append(len(proposals))
        return sample(self, picture, proposals)

    monkeypatch.setattr(ProposalStudent, "_sample", counted)
    train(faster_rcnn, 1)
    served = open_base(faster_rcnn).network(1)
    images, _ = served.transform([torch.tensor(IMAGE).permute(2, 0, 1) / 255])
    (proposals,), _ = served.rpn(images, served.backbone(images.tensors))
    assert counts[0] > 2 * len(proposals)


@pytest.mark.parametrize("adversary", ["da-im", "da-im-roi"])
def test_a_rival_learns_nothing_from_the_cameras_labels(faster_rcnn, stills, adversary):
    soft, hard = (
        train(faster_rcnn, 2, source=stills, adversary=adversary, soft_labels=each) for each in ("constrained", "hard")
    )
    assert all((soft.weights[name] == hard.weights[name]).all() for name in soft.weights)
    plain = train(faster_rcnn, 2, source=stills, soft_labels="hard")
    assert any((plain.weights[name] != hard.weights[name]).any() for name in plain.weights)


def test_a_step_helps_the_discriminators_and_makes_the_features_harder_to_tell():
    torch.manual_seed(0)
    adversary = Adversary(4, 8).eval()
    features = [torch.randn(shape, requires_grad=True) for shape in ((1, 4, 3, 3), (5, 8))]

    def loss():
        return adversary(Outcome(torch.zeros(()), features[:1], features[1:]), is_target=True)

    (before := loss()).backward()
    torch.optim.SGD(features[:1], 10).step()
    assert (confused := loss()) > before
    torch.optim.SGD(adversary.parameters(), 0.1).step()
    assert loss() < confused


@pytest.mark.parametrize(("softmax", "logits"), [(True, [0, math.log(4)]), (False, [-9, math.log(4)])])
def test_equation_5_is_the_cross_entropy_against_the_soft_label(softmax, logits):
    head = Head(["n/a", "person"], ["person"], softmax)
    entropy = head.entropy(torch.tensor([logits] * 2), torch.tensor([0, 0]), torch.tensor([0.7, 0]))
    assert entropy.tolist() == pytest.approx([-0.7 * math.log(0.8) - 0.3 * math.log(0.2), -math.log(0.2)])


@pytest.mark.parametrize(("summed", "score"), [(True, 0.75), (False, 0.5)])
def test_a_group_is_trained_on_the_score_that_it_is_served_with(summed, score):
    head = Head(["n/a", "car", "bus"], ["vehicle"], softmax=True, summed=summed)
    assert head.odds(torch.tensor([[0, 0, math.log(2)]])).sigmoid().item() == pytest.approx(score)


def test_only_the_other_classes_are_held_to_the_base():
    head, base = Head(["person", "car"], ["person"], softmax=True), torch.zeros(2, 3)
    drift = head.drift(torch.tensor([[5.0, 0, 0], [0, 5, 0]]), base)
    assert drift[0] == pytest.approx(0, abs=1e-6)
    assert drift[1] > 1


def test_boxes_move_with_the_picture():
    for seed in range(20):
        picture = draw([EXAMPLE], (256, 192), [seed])
        rows, columns = np.nonzero(picture.image[..., 0].numpy() > 150)
        seen = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        assert picture.boxes[0].tolist() == pytest.approx(seen, abs=1.5)
