"""Who gets an answer."""

import socket
from urllib.parse import quote

import pytest

from sightloop.config import Settings
from sightloop.dashboard.access import TOKEN_FILE, Access
from sightloop.dashboard.address import open_dashboard
from tests.conftest import lacking
from tests.dashboard.conftest import CAMERA, TOKEN, client

STEER = f"{CAMERA}/steer"


def started(folder, **settings):
    """The address that would be printed, and the access that the worker would get."""
    with open_dashboard(Settings(dashboard="0", **settings)) as dashboard:
        url, worker = dashboard.for_run(folder)
    return url, worker.arguments[1]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_site_can_neither_read_nor_act(api, headers):
    assert api.get(f"{CAMERA}/live", headers=headers).status_code == 403
    assert api.post(STEER, json={"paused": True}, headers=headers).status_code == 403
    assert not api.get(CAMERA, headers={"Origin": "http://127.0.0.1:8470"}).json()["controls"]["paused"]


def test_on_loopback_only_monitors_need_no_token(service):
    stranger = client(service, is_logged_in=False)
    for path in "/", "/?token=wrong", "/app.js", "/api/run", f"{CAMERA}/live", "/v1/vision/custom/list":
        assert stranger.get(path).status_code == 401
    assert stranger.post(STEER, json={"paused": True}).status_code == 401
    for path in "/health", "/metrics":
        assert stranger.get(path).status_code == 200
        assert stranger.get(path, headers={"Host": "127.0.0.1.rebound.example"}).status_code == 401
        assert stranger.get(path, headers={"Host": "box.example", "Authorization": f"Bearer {TOKEN}"}).is_success


@pytest.mark.parametrize("written", [TOKEN, quote(TOKEN, safe="")])
def test_a_token_with_a_plus_works_in_the_address_and_is_remembered(service, written):
    browser = client(service, is_logged_in=False)
    assert browser.get(f"/?token={written}").url.query == b""
    assert browser.get("/api/run").status_code == 200


def test_the_token_is_kept_in_the_run_and_printed_in_the_address(tmp_path):
    url, access = started(tmp_path)
    path = tmp_path / TOKEN_FILE
    assert url.startswith("http://127.0.0.1:")
    assert url.endswith(f"/?token={access.token}")
    assert (path.read_text().strip(), path.stat().st_mode & 0o777) == (access.token, 0o600)
    assert started(tmp_path)[1] == Access(access.token, is_monitoring_open=True)
    path.write_bytes(b"\0" * 32)
    assert len(started(tmp_path)[1].token) == 32
    assert started(tmp_path)[1].token not in (access.token, "\0" * 32)


def test_a_token_of_the_users_own_is_neither_printed_nor_stored_and_guards_monitors_too(tmp_path):
    url, access = started(tmp_path, token=TOKEN)
    assert (url.endswith("?token=YOUR_TOKEN"), access, list(tmp_path.iterdir())) == (True, Access(TOKEN), [])


def test_beyond_loopback_monitors_need_the_token(tmp_path, monkeypatch):
    class Elsewhere:
        __enter__, __exit__, getsockname = (lambda self: self), (lambda *_: None), (lambda _: ("192.0.2.1", 80))

    monkeypatch.setattr("socket.create_server", lambda *_, **__: Elsewhere())
    url, access = started(tmp_path)
    assert (url, access.is_monitoring_open) == (f"http://192.0.2.1:80/?token={access.token}", False)


def test_requests_that_are_too_large_too_many_or_malformed_are_refused(api, monkeypatch):
    edit = {"action": "confirm", "replaces": "", "revision": "a", "boxes": [{"box": [0, 0, 9, 9], "class_id": 5}]}
    assert api.post(STEER, json={"x": "x" * 300_000}).status_code == 413
    assert api.post(STEER, content="paused=true").status_code == 415
    assert api.post(STEER, content="[" * 200_000, headers={"Content-Type": "application/json"}).status_code == 400
    assert api.post(STEER, json={"version": 99}).status_code == 400
    assert "one of the run's classes" in api.post(f"{CAMERA}/clips/1/0", json=edit).json()["detail"]
    assert api.post(f"{CAMERA}/clips/1/0", json={**edit, "action": "other"}).status_code == 422
    assert api.get(f"{CAMERA}/clips/1/99").status_code == api.get(f"{CAMERA}/clips/{2**70}").status_code == 404
    monkeypatch.setattr("sightloop.dashboard.guard.MOST_A_SECOND", 1e-3)
    assert api.get("/api/run").status_code == 429


def test_it_can_listen_on_ipv6(tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        lacking("IPv6 on loopback")
    with open_dashboard(Settings(dashboard="[::1]:0")) as dashboard:
        port = dashboard.listener.getsockname()[1]
        assert dashboard.for_run(tmp_path)[0].startswith(f"http://[::1]:{port}/?token=")
        socket.create_connection(("::1", port)).close()
