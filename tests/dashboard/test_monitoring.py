import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from sightloop.config import Settings
from sightloop.core.deployment import ClassPolicy, Deployment, TierPolicy
from sightloop.core.tiers import Tier
from sightloop.core.verdict import Outcome, Verdict
from sightloop.dashboard.address import dashboard_worker
from sightloop.dashboard.app import make_app
from sightloop.dashboard.service import Service
from sightloop.service.messages import CameraState, State, WorkerState
from sightloop.storage.activity import record_tier
from sightloop.storage.history import History
from sightloop.storage.run import Run
from sightloop.storage.scores import ScoreKey, TierScore, record_score

TOKEN = "a-token-of-some-length"
STEER = "/api/cameras/1/steer"


def client(folder, token=None, state=None):
    service = Service(folder, "watching", lambda: state or State({}, {}), lambda *_: None)
    return TestClient(make_app(service, token), base_url="http://127.0.0.1:8470")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:8470"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_site_can_neither_read_nor_act(taught, headers):
    browser = client(taught)
    assert browser.get("/api/cameras/1/live", headers=headers).status_code == 403
    assert browser.post(STEER, json={"paused": True}, headers=headers).status_code == 403
    assert not browser.get("/api/cameras/1", headers={"Origin": "http://127.0.0.1:8470"}).json()["controls"]["paused"]


def test_a_token_is_needed_for_everything_once_there_is_one(taught):
    browser = client(taught, TOKEN)
    assert {browser.get(path).status_code for path in ("/", "/?token=wrong", "/api/run", "/metrics", "/health")} == {
        401
    }
    assert (
        browser.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}", "Host": "box.example"}).status_code == 200
    )
    assert browser.get(f"/?token={TOKEN}").url.query == b""
    assert browser.get("/api/run").status_code == 200


def test_it_listens_on_loopback_and_anywhere_else_makes_a_token(monkeypatch):
    with dashboard_worker(Settings()) as (url, (worker,)):
        assert (worker.arguments[0].getsockname()[0], worker.arguments[1]) == ("127.0.0.1", None)

    class Elsewhere:
        __enter__, __exit__, getsockname = (lambda self: self), (lambda *_: None), (lambda _: ("192.0.2.1", 80))

    monkeypatch.setattr("socket.create_server", lambda *_, **__: Elsewhere())
    with dashboard_worker(Settings(dashboard="192.0.2.1:80")) as (url, (worker,)):
        assert url == f"http://192.0.2.1:80/?token={worker.arguments[1]}"
        assert len(worker.arguments[1]) >= 32


def test_requests_that_are_too_large_too_many_or_malformed_are_refused(taught, monkeypatch):
    browser, frame = client(taught), "/api/cameras/1/clip/1/0"
    assert browser.post(STEER, json={"x": "x" * 300_000}).status_code == 413
    assert browser.post(STEER, content="paused=true").status_code == 415
    assert browser.post(STEER, content="[" * 200_000, headers={"Content-Type": "application/json"}).status_code == 400
    assert browser.post(STEER, json={"version": 99}).status_code == 400
    assert browser.post(frame, json={"boxes": [{"box": [0, 0, 9, 9], "class_id": 5}]}).status_code == 422
    assert browser.get("/api/cameras/1/clip/1/99").status_code == 404
    monkeypatch.setattr("sightloop.dashboard.guard.MOST_A_SECOND", 1e-3)
    assert browser.get("/api/run").status_code == 429


@pytest.mark.parametrize(("tier", "version", "ap50"), [(Tier.BEST, 1, 90), (Tier.FAST, 0, 40), (Tier.BASE, 0, 30)])
def test_metrics_and_status_lead_with_the_tier_that_answers_frames(run, camera, tier, version, ap50):
    history = History(run, camera)
    history.begin()
    history.record(
        Deployment(best=TierPolicy(1, ((ClassPolicy(0.5),),)), fast=TierPolicy(1, ((ClassPolicy(0),),))),
        Verdict(Outcome.PROMOTED, 1),
    )
    for swap, scored, score in (1, Tier.BEST, 30), (2, Tier.BEST, 90), (2, Tier.FAST, 40):
        record_score(run, swap, scored, ScoreKey("labels"), TierScore(score))
    record_tier(run, camera, tier)
    browser = client(run.folder)
    metrics = browser.get("/metrics").text
    assert f'sightloop_heldout_ap50{{camera="yard"}} {ap50}.0' in metrics
    assert f'sightloop_serving_version{{camera="yard"}} {version}.0' in metrics
    assert 'sightloop_heldout_best_ap50{camera="yard"} 90.0' in metrics
    assert browser.get("/api/cameras/1").json()["status"]["answering"] == {
        "tier": tier,
        "version": version,
        "ap50": ap50,
    }


def test_metrics_keep_a_name_as_text_and_health_says_what_is_wrong(taught):
    name = 'a"}\n\\ 1'
    with Run(taught) as run:
        run.db.execute("UPDATE cameras SET name = ?", (name,))
    state = State({1: CameraState("up", served={"specialist": 7})}, {"learner": WorkerState()})
    browser = client(taught, state=state)
    samples = {
        each.name: each
        for family in text_string_to_metric_families(browser.get("/metrics").text)
        for each in family.samples
    }
    assert samples["sightloop_frames_total"][1:3] == ({"camera": name, "model": "specialist"}, 7)
    assert samples["sightloop_heldout_ap50"].value > samples["sightloop_heldout_base_ap50"].value
    assert browser.get("/health").json() == {"healthy": True, "problems": []}
    state.cameras[1].link, state.workers["learner"].failing = "down: no video arrives", True
    health = browser.get("/health")
    assert (health.status_code, health.json()["problems"]) == (
        503,
        [f"{name}: down: no video arrives", "learner keeps failing"],
    )
