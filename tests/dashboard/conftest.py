"""The real routes and page on a stored run, with a stand-in for the processes that would watch it."""

import shutil
import socket
import threading

import pytest
import uvicorn
from fastapi.testclient import TestClient

from sightloop.dashboard.access import Access
from sightloop.dashboard.app import make_app
from sightloop.dashboard.service import Service
from sightloop.service.messages import CameraState, State, WorkerState
from sightloop.storage.run import Run
from tests.conftest import FORMATS

TOKEN = "a+token/of=some&length"
CAMERA = "/api/cameras/1"


class StandIn(Service):
    """Tests assign to `now` what the supervisor would say, and to `snapshots` what the cameras would."""

    def __init__(self, folder):
        super().__init__(folder)
        camera = CameraState("up", serving="specialist v1")
        self.now = State({1: camera}, {"learner": WorkerState()}, mode="watching")
        self.snapshots = {}

    def state(self, run):
        return self.now

    def snapshot(self, run, camera, request):
        return self.snapshots.get(camera.id)

    def is_near(self, run, camera):
        return True


class Hold:
    """Keeps the next call of a function waiting until it is released, as a slow disk or link would."""

    def __init__(self, function, applies):
        self._function, self._applies = function, applies
        self.is_waiting, self.released = threading.Event(), threading.Event()

    def call(self, *arguments):
        if not self.is_waiting.is_set() and self._applies(*arguments):
            self.is_waiting.set()
            self.released.wait()
        return self._function(*arguments)


def client(service, is_logged_in=True):
    headers = {"Authorization": f"Bearer {TOKEN}"} if is_logged_in else {}
    app = make_app(service, Access(TOKEN, is_monitoring_open=True))
    return TestClient(app, base_url="http://127.0.0.1:8470", headers=headers)


@pytest.fixture
def run(tmp_path):
    """v1 serves as `fast`, v2 was refused, and there is one correction and a clip of six confirmed frames."""
    with Run(shutil.copytree(FORMATS / "6", tmp_path / "run"), changing=True) as opened:
        yield opened


@pytest.fixture
def camera(run):
    return run.camera("yard")


@pytest.fixture
def service(run):
    return StandIn(run.folder)


@pytest.fixture
def api(service):
    return client(service)


@pytest.fixture
def address(service):
    """Of a real server, with the token pasted in as it is."""
    config = uvicorn.Config(make_app(service, Access(TOKEN)), log_config=None, lifespan="off")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/?token={TOKEN}"
        server.should_exit = server.force_exit = True
        thread.join()


@pytest.fixture
def hold(address, monkeypatch):
    """Puts a `Hold` on the server's function of that name."""
    holds = []

    def put_on(owner, name, applies=lambda *_: True):
        holds.append(held := Hold(getattr(owner, name), applies))
        monkeypatch.setattr(owner, name, lambda *arguments: held.call(*arguments))
        return held

    yield put_on
    for each in holds:
        each.released.set()
