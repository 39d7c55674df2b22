"""`/metrics` and `/health`."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from sightloop.core.deployment import ClassPolicy, Deployment, TierPolicy
from sightloop.core.tiers import Tier
from sightloop.core.verdict import Outcome, Verdict
from sightloop.evaluation.current_labels import current_labels
from sightloop.evaluation.curve import score_key
from sightloop.service.messages import CameraState, WorkerState
from sightloop.storage.activity import record_tier
from sightloop.storage.history import History
from sightloop.storage.scores import TierScore, record_score
from tests.dashboard.conftest import CAMERA


@pytest.mark.parametrize(("tier", "version", "ap50"), [(Tier.BEST, 1, 90), (Tier.FAST, 0, 40), (Tier.BASE, 0, 30)])
def test_metrics_and_status_lead_with_the_tier_that_answers_frames(api, run, camera, tier, version, ap50):
    history, key = History(run, camera), score_key(run, camera, current_labels(run, camera).key, is_given=False)
    history.record(
        Deployment(best=TierPolicy(1, ((ClassPolicy(0.5),),)), fast=TierPolicy(1, ((ClassPolicy(0),),))),
        Verdict(Outcome.PROMOTED, 1),
    )
    latest = history.latest_change()
    for swap, scored, score in (1, Tier.BEST, 30), (latest, Tier.BEST, 90), (latest, Tier.FAST, 40):
        record_score(run, swap, scored, key, TierScore(score))
    record_tier(run, camera, tier)
    metrics, detail = api.get("/metrics").text, api.get(CAMERA).json()
    assert f'sightloop_heldout_ap50{{camera="yard"}} {ap50}.0' in metrics
    assert f'sightloop_serving_version{{camera="yard"}} {version}.0' in metrics
    assert 'sightloop_heldout_best_ap50{camera="yard"} 90.0' in metrics
    answering = {"tier": tier, "version": version, "ap50": ap50, "wanted": version, "because": None}
    assert (detail["status"]["answering"], detail["accuracy"]["score"]["ap50"]) == (answering, ap50)


def test_metrics_keep_a_name_as_text(api, run, service):
    name = 'a"}\n\\ 1'
    run.db.execute("UPDATE cameras SET name = ?", (name,))
    service.now.cameras[1].served = {"specialist": 7}
    families = text_string_to_metric_families(api.get("/metrics").text)
    samples = {each.name: each for family in families for each in family.samples}
    assert samples["sightloop_frames_total"][1:3] == ({"camera": name, "model": "specialist"}, 7)
    assert samples["sightloop_heldout_ap50"].value > samples["sightloop_heldout_base_ap50"].value


@pytest.mark.parametrize(
    ("live", "learner", "problems"),
    [
        (CameraState("up", serving="base"), WorkerState(restarts=1), []),
        (CameraState("down: no video arrives"), WorkerState(), ["yard: down: no video arrives"]),
        (CameraState("up", serving="none"), WorkerState(), ["yard: its frames get no answer"]),
        (CameraState("ended"), WorkerState(is_down=True), ["learner has died, and is being restarted"]),
        (CameraState("ended"), WorkerState(failing=True), ["learner keeps failing"]),
    ],
)
def test_health_says_what_is_wrong(api, service, live, learner, problems):
    service.now.cameras[1], service.now.workers["learner"] = live, learner
    health = api.get("/health")
    assert health.json() == {"healthy": not problems, "problems": problems}
    assert health.status_code == (503 if problems else 200)
