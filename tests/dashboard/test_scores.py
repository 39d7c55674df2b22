"""The score that is shown is that of what serves, on the labels as they are, and `eval` gives the same."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from sightloop.cli.main import app
from sightloop.config import Settings
from sightloop.core.pictures import compress, decompress
from sightloop.core.verdict import Outcome, TrialScores, Verdict
from sightloop.evaluation.current_labels import is_fully_scored
from sightloop.evaluation.simulated import write_clip
from sightloop.service.plan import HeldOutFiles, Plan
from sightloop.service.workers.context import Context
from sightloop.service.workers.scorer import Scorer, ScoringModels
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.clips import clips
from sightloop.storage.rounds import RoundLog
from sightloop.storage.versions import ModelStore
from sightloop.stream.simulated import SimulatedCamera
from tests.dashboard.conftest import CAMERA

CORRECTION = {"batch": 5, "track": 186}


@pytest.fixture
def start_scorer(run, camera, tmp_path):
    """Gives a function that scores until nothing is left, as the scorer's worker would."""

    def start(given=None):
        context = Context("scorer", Plan(run.folder, (), Settings(), live=True, heldout=given), tmp_path)
        scorer = Scorer(context, run, ScoringModels(context, run, asks_gpu_workers=False))

        def score():
            while scorer.attend(camera):
                pass

        return score

    return start


def shown(api):
    score = api.get(CAMERA).json()["accuracy"]["score"]
    return score and tuple(score.values())


def evaluated(run, video, labels):
    arguments = "eval", video, "--labels", labels, "--run", run.folder, "--tier", "fast", "--device", "cpu", "--json"
    found = json.loads(CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout)
    return found["ap50"], found["ap50_low"], found["ap50_high"]


def change_background(run, camera):
    buffer = ReplayBuffer(run, camera)
    buffer.set_background(compress(np.roll(decompress(buffer.background()), 40, axis=1)))


def edit(api, index, action, boxes=None):
    frame = api.get(f"{CAMERA}/clips/1").json()["frames"][index]
    change = {"action": action, "boxes": boxes or frame["confirmed"], "replaces": frame["revision"]}
    api.post(f"{CAMERA}/clips/1/{index}", json={**change, "revision": action}).raise_for_status()


def test_a_changed_label_is_being_measured_and_then_scores_as_in_eval(api, run, camera, start_scorer):
    score, before, (clip,) = start_scorer(), shown(api), clips(run, camera)
    change_background(run, camera)
    edit(api, 0, "unconfirm")
    edit(api, 2, "confirm", [{"box": [5, 5, 40, 90], "class_id": 0}])
    assert shown(api) is None
    assert [each["ap50"] for each in api.get(CAMERA).json()["versions"]] == [None, None]
    score()
    assert before != shown(api) == evaluated(run, clip.video, clip.labels)

    for index in 1, 3, 4, 5:
        edit(api, index, "unconfirm")
    score()
    assert shown(api)[1:] == (0, 100)


def test_a_given_clip_scores_as_in_eval_after_the_background_has_changed(api, run, camera, start_scorer, tmp_path):
    video, labels = tmp_path / "given.mp4", tmp_path / "given.json"
    write_clip(SimulatedCamera(), range(5000, 5300, 100), video, labels)
    score = start_scorer(HeldOutFiles(video, labels, camera))
    score()
    before = shown(api)
    change_background(run, camera)
    assert not is_fully_scored(run, camera)
    score()
    assert is_fully_scored(run, camera)
    assert before != shown(api) == evaluated(run, video, labels)


def test_the_score_follows_a_rollback_and_is_never_another_versions(api, start_scorer):
    api.post(f"{CAMERA}/steer", json={"version": 0})
    assert shown(api)[0] == 52.2
    api.post(f"{CAMERA}/steer", json={"version": 2, "pinned": True})
    assert shown(api) is None
    start_scorer()()
    assert shown(api)[0] == api.get(CAMERA).json()["versions"][0]["ap50"] > 60


def test_the_estimate_follows_a_rollback_and_a_correction(api, run, camera):
    def estimate():
        accuracy = api.get(CAMERA).json()["accuracy"]
        return accuracy["origin"], accuracy["score"]["ap50"], accuracy["base"], accuracy["is_provisional"]

    run.db.executescript("DELETE FROM clips; DELETE FROM heldout_scores")
    trials = TrialScores(2, (70, 85, 60)), TrialScores(1, (90, 95, 60))
    RoundLog(run, camera).amend(2, Verdict(Outcome.REFUSED, 2, trials=trials))
    for version, ap50 in (1, 90), (0, 60), (2, 70):
        api.post(f"{CAMERA}/steer", json={"version": version})
        assert estimate() == ("estimate", ap50, 60, False)
    api.post(f"{CAMERA}/gallery", json={**CORRECTION, "rejected": False})
    assert estimate()[-1]


def test_undoing_a_correction_keeps_the_scores_of_deleted_versions(api, run, camera, start_scorer):
    def history():
        return [tuple(step["score"].values()) for step in api.get(CAMERA).json()["accuracy"]["curve"]]

    api.post(f"{CAMERA}/steer", json={"version": 0})
    ModelStore(run, camera).discard(1)
    before = history()
    api.post(f"{CAMERA}/gallery", json={**CORRECTION, "rejected": False})
    assert shown(api) is None
    start_scorer()()
    assert shown(api) is not None
    assert [history()[at] for at in (1, 2, 4)] == [before[at] for at in (1, 2, 4)] == [(97.7, 95.2, 100)] * 3
    assert api.get(CAMERA).json()["versions"][-1]["ap50"] == 97.7
