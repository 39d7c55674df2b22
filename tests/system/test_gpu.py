"""A live watch with GPUs. Its base is HOG, which is quick, and which runs wherever the GPU's owner does."""

import contextlib

import psutil

from sightloop.config import Settings
from sightloop.core.tiers import Tier
from sightloop.models.devices import Devices
from sightloop.service import launch
from sightloop.service.request import Request
from sightloop.service.supervisor import Supervisor
from sightloop.storage.rounds import RoundLog
from testbed.site import LEARNED, clone


def test_each_gpu_has_one_owner_which_serves_and_teaches_its_cameras_and_comes_back(gpu, tmp_path, monkeypatch):
    monkeypatch.setattr(launch, "choose_devices", lambda *_, **__: Devices((gpu, gpu)))
    cameras = [{"name": name, "source": "simulated:0"} for name in ("1", "2")]
    request = Request(clone(LEARNED, tmp_path / "run", 2), Settings(effort=0.01, cameras=cameras), True, tier=Tier.FAST)
    complaints, killed = [], []

    with launch.launch(request, print) as (run, plan), contextlib.suppress(StopIteration):
        supervisor = Supervisor(run, plan, complaints.append)
        state, logs = supervisor.state, [RoundLog(run, camera) for camera in run.cameras()]
        for log in logs:
            log.repeat()

        def look_in():
            assert set(state.workers) == {"camera-1", "camera-2", "gpu-0", "gpu-1", "outputs", "scorer"}
            if not killed and state.cameras[1].served.get("specialist"):
                killed.append(psutil.Process(state.workers["gpu-0"].pid).kill())
            is_serving = all(camera.served.get("specialist", 0) > 60 for camera in state.cameras.values())
            if is_serving and complaints and not any(log.has_waiting_round() for log in logs):
                raise StopIteration
            assert supervisor.elapsed < 300

        supervisor.supervise(None, look_in)

    assert len(complaints) == 1
    assert "gpu-0 died" in complaints[0]
    assert not (tmp_path / "run" / "crashes.log").exists()
