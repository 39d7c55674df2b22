"""Choosing what serves, and what is said of each version."""

from copy import replace

import pytest

from sightloop.adapter.gate import decision
from sightloop.adapter.recipe import Recipe
from sightloop.adapter.trainer import Trainer
from sightloop.config import Settings
from sightloop.core.deployment import ClassPolicy, Deployment, TierPolicy
from sightloop.core.tiers import Tier
from sightloop.core.verdict import Outcome, TrialScores, Verdict
from sightloop.storage.activity import record_tier
from sightloop.storage.history import History
from sightloop.storage.rounds import RoundLog, waiting_rounds
from sightloop.storage.versions import ModelStore
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import fallible_base, load_predictor
from tests.dashboard.conftest import CAMERA

STEER = f"{CAMERA}/steer"


def policy(version, share=1.0, threshold=0.5):
    return TierPolicy(version, ((ClassPolicy(share, threshold),),))


def answering(api):
    return api.get(CAMERA).json()["status"]["answering"]


def version_that_detects(run, camera, tier):
    yard = SimulatedCamera()
    return load_predictor(run, camera, fallible_base(yard), tier).predict(yard.frame(0)).version


def test_a_version_that_passes_during_a_pin_is_kept_and_serves_on_unpinning(api, run, camera, monkeypatch):
    def do_round(decide):
        RoundLog(run, camera).request("specialist", 99, is_long=False)
        (round,) = waiting_rounds(run)
        monkeypatch.setattr(decision, "decide", lambda candidate, serving, *_: decide(round.number, serving))
        Trainer(run, Recipe(run.base, run.classes, Settings())).do(round, float)
        return round.number

    trained = ModelStore(run, camera).load(2)
    monkeypatch.setattr(Trainer, "_train", lambda *_: trained)
    api.post(STEER, json={"pinned": True})
    passed = do_round(lambda number, _: Deployment(policy(number, 0.5, 0.3), policy(number, 1, 0.4)))
    refused = do_round(lambda _, serving: serving)
    reasons = {each["number"]: each["reason"] for each in api.get(CAMERA).json()["versions"]}
    assert (answering(api)["version"], reasons[passed]) == (1, "Passed, but you had chosen another.")
    assert reasons[refused].startswith("Refused")

    assert f"v{passed} serves" in api.post(STEER, json={"pinned": False}).json()["detail"]
    assert History(run, camera).serving() == Deployment(policy(passed, 0.5, 0.3), policy(passed, 1, 0.4))


def test_a_later_choice_outlasts_unpinning(api, run, camera):
    api.post(STEER, json={"pinned": True})
    History(run, camera).hold_back(Deployment(policy(2), policy(2)), Verdict(Outcome.PROMOTED, 2))
    api.post(STEER, json={"version": 0})
    api.post(STEER, json={"pinned": False})
    assert answering(api)["version"] == 0


@pytest.mark.parametrize("tier", [Tier.BEST, Tier.FAST])
@pytest.mark.parametrize(
    "passed",
    [None, Deployment(best=policy(1), fast=policy(2)), Deployment(best=policy(2, 0.5), fast=policy(2, 0))],
    ids=["refused", "only fast", "only best"],
)
def test_any_stored_version_can_be_pinned_and_then_answers(api, run, camera, tier, passed):
    record_tier(run, camera, tier)
    if passed:
        History(run, camera).record(passed, Verdict(Outcome.PROMOTED, 2))
    api.post(STEER, json={"version": 0})
    assert "v2 serves, pinned" in api.post(STEER, json={"version": 2, "pinned": True}).json()["detail"]
    assert answering(api)["version"] == version_that_detects(run, camera, tier) == 2


def test_a_choice_made_before_a_swap_is_refused(api, run, camera):
    seen = api.get(CAMERA).json()["latest_change"]
    History(run, camera).record(Deployment(policy(2), policy(2)), Verdict(Outcome.PROMOTED, 2))
    assert api.post(STEER, json={"pinned": True, "seen_change": seen}).status_code == 409
    assert not api.get(CAMERA).json()["controls"]["pinned"]


def test_what_stands_in_for_a_damaged_version_is_named_and_scored(api, run, camera):
    api.post(STEER, json={"version": 2})
    store = ModelStore(run, camera)
    store.path(2).write_bytes(store.path(2).read_bytes()[:-4] + b"oops")
    assert answering(api) == {"tier": "fast", "version": 1, "ap50": 97.7, "wanted": 2, "because": "v2 is damaged"}
    assert version_that_detects(run, camera, Tier.FAST) == 1
    assert "v2 is damaged" in api.post(STEER, json={"version": 2}).json()["detail"]


TRIALS = TrialScores(2, (70, 85, 80)), TrialScores(1, (90, 95, 80))


@pytest.mark.parametrize(
    ("verdict", "reason"),
    [
        (Verdict(Outcome.REFUSED, 2, trials=TRIALS), "Refused: it did no better than v1."),
        (Verdict(Outcome.REFUSED, 2, trials=TRIALS[:1]), "Refused: it did no better than the base."),
        (Verdict(Outcome.REFUSED, 2, trials=(TrialScores(2, None, True),)), "Refused: it raised false alarms."),
        (Verdict(Outcome.ROLLED_BACK, 1, trials=(TrialScores(2),)), "Refused: too few objects passed by to test it."),
        (Verdict(Outcome.FAILED, 2, "its file is damaged"), "Training failed: its file is damaged."),
    ],
)
def test_a_version_is_given_its_own_reason(api, run, camera, verdict, reason):
    RoundLog(run, camera).amend(2, verdict)
    newest = api.get(CAMERA).json()["versions"][0]
    assert (newest["number"], newest["reason"], newest["verdict"][:3]) == (2, reason, "v2 ")


def test_a_withdrawal_is_told_of_the_version_that_was_withdrawn(api, run, camera):
    promotion = Verdict(Outcome.PROMOTED, 1, trials=TRIALS[1:])
    RoundLog(run, camera).amend(1, promotion)
    History(run, camera).record(Deployment(), replace(promotion, outcome=Outcome.ROLLED_BACK))
    assert "was withdrawn" in api.get(CAMERA).json()["versions"][-1]["reason"]
