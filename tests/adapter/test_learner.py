"""The order and the bookkeeping of the learner's steps. What it learns is in test_learning.py."""

from dataclasses import replace

import pytest

from sightloop.adapter.learner import Learner
from sightloop.adapter.mining.recorder import EpisodeRecorder
from sightloop.adapter.recipe import Recipe
from sightloop.adapter.training import NoCandidate, TrainingJob
from sightloop.adapter.training.specialist.training import train_specialist
from sightloop.config import Settings
from sightloop.core.deployment import Deployment, TierPolicy
from sightloop.core.verdict import Outcome, Verdict
from sightloop.owner.progress import learning_progress
from sightloop.owner.steering import erase_pictures, steer
from sightloop.storage.activity import Activity, record_activity
from sightloop.storage.buffer import ReplayBuffer, expire
from sightloop.storage.episodes import EpisodeCounts, EpisodeStore
from sightloop.storage.history import History
from sightloop.storage.rounds import Round, RoundLog
from sightloop.storage.versions import ModelStore
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import fallible_base, true_batch

SOURCE = SimulatedCamera(1)


@pytest.fixture(scope="module")
def episodes():
    return list(EpisodeRecorder().record(map(SOURCE.frame, range(115))))


def learner_of(run, camera, episodes, report=lambda _: None):
    def method(job, progress):
        progress(0.5)
        raise NoCandidate("this is a test")

    recipe = Recipe(run.base, run.classes, Settings(method="specialist"))
    learner = Learner(run, fallible_base(SOURCE), recipe, report=report, methods=lambda name: method)
    for episode in episodes:
        learner.add(camera, episode)
    return learner


def test_a_later_learner_gets_through_a_backlog_most_useful_first_and_trains_when_a_round_is_due(run, camera, episodes):
    learner_of(run, camera, [replace(each, usefulness=at % 3) for at, each in enumerate(episodes)])
    learner, done = learner_of(run, camera, []), []
    while task := learner.next_task():
        done.append("round" if isinstance(task, Round) else task.id)
        assert learner.step()
    assert done == [3, 2, 5, "round", 1, "round", 4, "round"]
    assert not learner.step()
    assert EpisodeStore(run, camera).counts() == EpisodeCounts(labelled=5)
    assert ReplayBuffer(run, camera).keyframes == 60


def test_new_cameras_get_their_first_rounds_one_by_one_then_take_turns_and_a_paused_one_waits(run, camera, episodes):
    other, paused = run.register("gate", None), run.register("door", None)
    steer(run, paused, paused=True)
    for each in camera, other, paused:
        learner = learner_of(run, each, episodes)
    order = []
    while task := learner.next_task():
        order += [] if isinstance(task, Round) else [task.camera.name]
        learner.step()
    assert order == ["yard"] * 3 + ["gate"] * 3 + ["yard", "gate"] * 2
    assert EpisodeStore(run, paused).counts() == EpisodeCounts(waiting=5)


@pytest.mark.parametrize(
    ("live", "own_name", "other_name", "starts_from_it", "effort"),
    [
        (True, "door", "gate", True, 0.5),
        (False, "door", "gate", False, 0.5),
        (True, "farm/door", "farm/gate", True, 0.5),
        (True, "farm/door", "shop/gate", False, 1),
    ],
)
def test_a_live_cameras_first_round_is_a_short_one_from_a_specialist_of_its_own_site(
    run, episodes, live, own_name, other_name, starts_from_it, effort
):
    camera, sibling, jobs = run.register(own_name, None), run.register(other_name, None), []
    History(run, camera).begin()
    checkpoint = train_specialist(TrainingJob([true_batch([0])], "", ["person"], None, 0.001, 0), float)
    RoundLog(run, sibling).add_imported(1, "specialist", Verdict(Outcome.PROMOTED, 1))
    ModelStore(run, sibling).save(1, checkpoint)
    History(run, sibling).record(Deployment(TierPolicy(1)), Verdict(Outcome.PROMOTED, 1))

    def method(job, progress):
        jobs.append(job)
        raise NoCandidate("this is a test")

    recipe = Recipe(run.base, run.classes, Settings(method="specialist"), live=live)
    learner = Learner(run, fallible_base(SOURCE), recipe, methods=lambda name: method)
    for episode in episodes[:3]:
        learner.add(camera, episode)
    learner.drain()
    assert [(job.previous is not None, job.effort) for job in jobs] == [(starts_from_it, effort)]


def test_a_damaged_episode_is_counted_and_the_rest_are_learned(run, camera, episodes):
    learner = learner_of(run, camera, episodes[:2])
    run.db.execute("UPDATE episodes SET content = zeroblob(length(content)) WHERE id = 1")
    learner.drain()
    assert EpisodeStore(run, camera).counts() == EpisodeCounts(labelled=1, dropped=1)


def test_an_episode_that_is_erased_while_it_is_labelled_leaves_nothing(run, camera, episodes):
    reports = []

    def erase_midway(activity):
        reports.append(activity)
        if len(reports) == 5:
            erase_pictures(run, camera, clips=False)

    learner_of(run, camera, episodes[:2], erase_midway).drain()
    assert ReplayBuffer(run, camera).entries() == []
    assert EpisodeStore(run, camera).counts() == EpisodeCounts(dropped=2)
    assert not any(episodes[0].frames[0].jpeg[3000:3100] in path.read_bytes() for path in run.folder.glob("records*"))


def test_a_pictures_age_counts_from_its_recording(run, camera, episodes):
    learner = learner_of(run, camera, episodes[:2])
    run.db.execute("UPDATE episodes SET recorded_at = recorded_at - 31 * 86400")
    learner.step()
    expire(run, days=30)
    assert ReplayBuffer(run, camera).entries() == []
    assert EpisodeStore(run, camera).counts() == EpisodeCounts(labelled=1, dropped=1)


def test_progress_says_what_is_being_done_and_counts_down_to_the_next_model(run, camera, episodes):
    assert learning_progress(run, camera).state == "stopped"
    record_activity(run, Activity())
    assert "waiting for 36 more keyframes; next model in about" in learning_progress(run, camera).summary
    seen = []

    def report(activity):
        record_activity(run, replace(activity, keyframe_seconds=1))
        seen.append(learning_progress(run, camera))

    learner_of(run, camera, episodes[:3], report).drain()
    labelling = list(dict.fromkeys(each.seconds_to_next_model for each in seen if each.state == "labelling"))
    assert labelling == [66, 54, 42]
    assert any(each.summary.startswith("training, 50% done; next model in about") for each in seen)
    run.db.execute("UPDATE activity SET time = time - 100")
    assert learning_progress(run, camera).state == "stopped"
