"""The whole loop in one process, on simulated video that never repeats, from a fallible stand-in for the base."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from sightloop.adapter.learner import Learner
from sightloop.adapter.mining.recorder import EpisodeRecorder
from sightloop.adapter.recipe import Recipe
from sightloop.adapter.rounds import next_round, request_round
from sightloop.adapter.trainer import Trainer
from sightloop.adapter.training import load_method
from sightloop.config import Settings
from sightloop.core.precision import average_precision
from sightloop.core.tiers import Tier
from sightloop.core.verdict import describe
from sightloop.models.bases.base import Base
from sightloop.owner.gallery import gallery_items
from sightloop.owner.steering import correct, steer
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.controls import read_corrections
from sightloop.storage.history import History
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Run, own_run
from sightloop.storage.versions import ModelStore
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import Fallible, ap50, covers, fallible_base, found, load_predictor, with_image
from testbed.scenes import CLASSES, Arrivals, Deserted, EmptyNight, Night, Only, Street, dog, person

CAMERA = SimulatedCamera(1)
BASE = fallible_base(CAMERA)
LATER = range(5000, 5400, 10)


def learn(run, indices, method, source=CAMERA, base=None, effort=0.25):
    camera = run.register("yard", None)
    base = base or fallible_base(source)
    # With no method, no round falls due before the one on all of this video.
    labeller = Learner(run, base, Recipe(run.base, run.classes, Settings()))
    for episode in EpisodeRecorder().record(map(source.frame, indices)):
        labeller.add(camera, episode)
        labeller.drain()
    recipe = Recipe(run.base, run.classes, Settings(effort=effort, method="specialist"))
    learner = Learner(run, base, recipe, methods=lambda name: method)
    learner.request_long_round(camera)
    learner.drain()
    return describe(RoundLog(run, camera).last_verdict())


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    with own_run(tmp_path_factory.mktemp("learned") / "run", "a/base", ["person"]) as run:
        assert "v1 promoted" in learn(run, range(400), load_method("specialist"), effort=0.35)
    return run.folder


@pytest.fixture
def run(learned, tmp_path):
    with Run(shutil.copytree(learned, tmp_path / "run")) as copy:
        yield copy


def serve(run, frames, tier=Tier.FAST, base=BASE):
    return list(map(load_predictor(run, run.camera("yard"), base, tier).predict, frames))


def test_the_error_is_more_than_halved_and_the_fixture_is_no_longer_reported(run):
    answers = {tier: serve(run, map(CAMERA.frame, LATER), tier) for tier in Tier}
    scores = {tier: ap50(CAMERA, LATER, [answer.found for answer in answers[tier]]) for tier in Tier}
    assert scores[Tier.BASE] < 70
    assert min(scores[Tier.BEST], scores[Tier.FAST], scores[Tier.CANDIDATE]) > 88
    assert {answer.model for answer in answers[Tier.FAST]} == {"specialist"}
    assert all(covers(answer.found, CAMERA.statue.box()) for answer in answers[Tier.BASE])
    assert not any(covers(answer.found, CAMERA.statue.box()) for answer in answers[Tier.FAST] + answers[Tier.BEST])


def disturbed(disturb):
    frames = [CAMERA.frame(index) for index in LATER]
    frames[5:35] = [with_image(frame, disturb(frame)) for frame in frames[5:35]]
    return frames


@pytest.mark.parametrize(
    "disturb", [lambda frame: frame.image[::-1], lambda frame: frame.image * 0.2], ids=["turned", "black"]
)
def test_in_another_view_the_base_takes_over_at_once_and_hands_back_after(run, disturb):
    models = [answer.model for answer in serve(run, disturbed(disturb))]
    assert models == ["specialist"] * 5 + ["base"] * 30 + ["specialist"] * 5


@pytest.mark.parametrize(
    ("disturb", "shift"),
    [
        (lambda frame: frame.image * 0.5, 0),
        (lambda frame: frame.image * 2.0, 0),
        (lambda frame: cv2.merge([cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY)] * 3), 0),
        (lambda frame: np.roll(frame.image, 8, axis=1), 8),
    ],
    ids=["dark", "bright", "grey", "knocked"],
)
def test_the_specialist_serves_on_through_a_change_of_light_or_a_knock(run, disturb, shift):
    answers = serve(run, disturbed(disturb))
    assert {answer.model for answer in answers} == {"specialist"}
    moved_back = [replace(each.found, boxes=each.found.boxes - (shift, 0, shift, 0)) for each in answers[5:35]]
    assert ap50(CAMERA, LATER[5:35], moved_back) > 80


def test_someone_who_stands_while_a_background_is_learned_is_still_found(run):
    source = Only(1, person(200, 230))
    run.db.execute("UPDATE cameras SET background = NULL")
    sharp = Base(Fallible(source, 0, 0, fixture=True), Fallible(source, 1, 0))
    answers = serve(run, map(source.frame, LATER), base=sharp)[8:]
    assert {answer.model for answer in answers} == {"specialist"}
    assert all(covers(answer.found, source.figure.box()) for answer in answers)
    assert not any(covers(answer.found, CAMERA.statue.box()) for answer in answers)


def test_an_empty_night_neither_harms_the_day_nor_counts_as_learned(run):
    learn(run, range(1000, 3000, 81), spoiled(np.copy), EmptyNight(1))
    learn(run, range(4000, 4200), spoiled(np.copy))
    assert History(run, run.camera("yard")).serving().version
    assert ap50(CAMERA, LATER, [answer.found for answer in serve(run, map(CAMERA.frame, LATER))]) > 88
    assert len(ModelStore(run, run.camera("yard")).latest_of_each()["specialist"].views) == 1
    newcomer = Only(1, person(25, 85, shade=120.0))
    answers = serve(run, map(newcomer.frame, LATER), base=fallible_base(newcomer))
    assert np.mean([covers(answer.found, newcomer.figure.box()) for answer in answers]) > 0.9


def test_nightfall_does_not_roll_the_day_model_back(run):
    verdict = learn(run, range(1000, 1160), spoiled(np.negative), Night(1))
    assert "v2 refused" in verdict
    assert History(run, run.camera("yard")).serving().version == 1


def test_a_model_that_sees_things_in_an_empty_scene_is_rolled_back(run):
    store = ModelStore(run, run.camera("yard"))
    good = store.load(1)
    newest = ReplayBuffer(run, run.camera("yard")).entries()[-1].id
    weights = {**good.weights, "head.bias": good.weights["head.bias"] + np.float32([9, 0, 0, 0, 0])}
    store.save(1, replace(good, weights=weights, settings={**good.settings, "trained_until": newest, "kept_out": []}))
    assert "v1 rolled back" in learn(run, range(1000, 1800, 20), pytest.fail, Deserted(1))


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    with own_run(tmp_path_factory.mktemp("street") / "run", "a/base", CLASSES) as run:
        assert "v1 promoted" in learn(run, range(400), load_method("specialist"), Street(1))
        yield run


def test_each_class_gains_and_a_car_that_was_always_there_is_kept(street):
    source = Street(1)
    seen = [answer.found for answer in serve(street, map(source.frame, LATER), base=fallible_base(source))]
    assert average_precision([source.regions(index) for index in LATER], seen, 3).ap50[:2].min() > 85
    assert all(covers(each, source.parked.box()) for each in seen)


def test_what_arrives_and_stands_stays_detected(street):
    source = Arrivals(1)
    answers = serve(street, map(source.frame, range(2000, 4400, 4)), base=fallible_base(source))
    for figure in source.stayers(4400):
        assert np.mean([covers(answer.found, figure.box()) for answer in answers[-100:]]) > 0.8


def test_a_class_that_never_appeared_in_training_is_still_found(street):
    source = Only(1, dog(150, 200))
    (answer,) = serve(street, [source.frame(5000)], base=Base(Fallible(source, 0, 0), Fallible(source, 1, 0)))
    assert answer.version == 1
    assert covers(answer.found[answer.found.classes == 2], source.figure.box())


def spoiled(change):
    def method(job, progress):
        weights = job.previous.weights
        return replace(job.previous, weights={**weights, "head.weight": change(weights["head.weight"])})

    return method


@pytest.mark.parametrize("change", [np.negative, lambda weights: weights * np.nan], ids=["poisoned", "nan"])
def test_a_bad_candidate_is_refused(run, change):
    assert "v2 refused" in learn(run, range(400, 500), spoiled(change))
    assert History(run, run.camera("yard")).serving().version == 1


def test_a_serving_model_that_has_gone_bad_is_rolled_back(run):
    camera = run.camera("yard")
    store, good = ModelStore(run, camera), ModelStore(run, camera).load(1)
    store.save(1, replace(good, weights={**good.weights, "head.weight": -good.weights["head.weight"]}))
    sharp = Base(Fallible(CAMERA, 0, 0), Fallible(CAMERA, 1, 0))
    assert "v1 rolled back" in learn(run, range(400, 500), spoiled(np.copy), base=sharp)
    assert [swap.deployment.version for swap in History(run, camera).swaps()] == [1, 0]


def test_a_waiting_round_of_a_method_that_was_dropped_is_skipped(run):
    request_round(run, run.camera("yard"), "finetune", 500)
    trainer = Trainer(run, Recipe(run.base, run.classes, Settings(method="specialist")), methods=pytest.fail)
    assert "no longer asked for" in trainer.do(next_round(run), float).reason
    assert next_round(run) is None


def test_a_still_scene_is_answered_without_the_network_and_a_small_mover_is_not_missed(run):
    source = Only(1, person(200, 130))
    predictor, still = load_predictor(run, run.camera("yard"), BASE, Tier.FAST), source.frame(0)
    answers = [predictor.predict(replace(still, time=step / 4)) for step in range(30)]
    assert len(set(answers)) == 3
    assert all(covers(answer.found, source.figure.box()) for answer in answers)
    moved = Only(1, person(202, 130)).frame(0)
    assert predictor.predict(replace(moved, time=7.5)) not in answers


def test_eight_bits_cost_no_accuracy(run):
    store = ModelStore(run, run.camera("yard"))
    rounded, checkpoint = [answer.found for answer in serve(run, map(CAMERA.frame, LATER))], store.load(1)
    assert any(checkpoint.settings["peaks"])
    store.save(1, replace(checkpoint, settings={**checkpoint.settings, "peaks": []}))
    whole = [answer.found for answer in serve(run, map(CAMERA.frame, LATER))]
    assert ap50(CAMERA, LATER, rounded) > ap50(CAMERA, LATER, whole) - 1


def test_a_pinned_version_stays_whatever_the_gate_finds(run):
    steer(run, run.camera("yard"), version=0, pinned=True)
    good = ModelStore(run, run.camera("yard")).load(1)
    assert "your choice stands" in learn(run, range(400, 500), lambda job, progress: good)
    assert History(run, run.camera("yard")).serving().version == 0


def test_one_rejection_unteaches_a_fixture_that_the_base_is_sure_of(tmp_path):
    fooled = Base(Fallible(CAMERA, 0, fixture=True), Fallible(CAMERA, 1, fixture=True))

    def reported(answers):
        return np.mean([covers(answer.found, CAMERA.statue.box()) for answer in answers])

    with own_run(tmp_path / "run", "a/base", ["person"]) as run:
        learn(run, range(200), load_method("specialist"), base=fooled)
        camera, frames = run.camera("yard"), [CAMERA.frame(index) for index in LATER]
        answers = serve(run, frames, base=fooled)
        assert reported(answers) > 0.9
        statue = next(
            e for e in gallery_items(run, camera, None, 99) if covers(found(e.sightings[0][1].box), CAMERA.statue.box())
        )
        correct(run, camera, statue.batch, statue.track, rejected=True)
        corrections = read_corrections(run, camera)
        assert (
            reported(replace(a, found=corrections.allow(f, a.found)) for f, a in zip(frames, answers, strict=True))
            < 0.1
        )
        Trainer(run, Recipe(run.base, run.classes, Settings(effort=0.35))).do(next_round(run), float)
        answers = serve(run, frames, base=fooled)
    assert reported(answers) < 0.1
    assert ap50(CAMERA, LATER, [answer.found for answer in answers]) > 80


def test_a_damaged_batch_is_reported_and_dropped(run):
    run.db.execute("UPDATE batches SET content = zeroblob(length(content)) WHERE id = 2")
    assert "Damaged batches dropped from the buffer: 1" in learn(run, range(400, 500), spoiled(np.copy))
    assert 2 not in [entry.id for entry in ReplayBuffer(run, run.camera("yard")).entries()]


def test_a_damaged_version_is_reported_and_the_base_serves(run, caplog):
    next(run.folder.rglob("*.safetensors")).write_bytes(b"rubbish")
    assert serve(run, [CAMERA.frame(0)])[0].model == "base"
    assert "damaged" in caplog.text
