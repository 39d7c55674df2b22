"""A live watch with GPUs. Its base is HOG, which is quick, and which runs wherever the GPU's owner does."""

import contextlib

import psutil

from sightloop.config import Settings
from sightloop.core.tiers import Tier
from sightloop.models.devices import Devices
from sightloop.service import launch
from sightloop.service.request import Request
from sightloop.service.supervisor import Supervisor
from tests.conftest import HOG


def test_each_gpu_has_one_owner_which_serves_and_teaches_its_cameras_and_comes_back(gpu, tmp_path, monkeypatch):
    monkeypatch.setattr(launch, "choose_devices", lambda *_, **__: Devices((gpu, gpu)))
    cameras = [{"name": name, "source": "simulated:0"} for name in ("gate", "yard")]
    request = Request(tmp_path / "run", Settings(base=str(HOG), effort=0.3, cameras=cameras), True, tier=Tier.FAST)
    complaints, killed = [], []

    with launch.launch(request, print) as (run, plan), contextlib.suppress(StopIteration):
        supervisor = Supervisor(run, plan, complaints.append)
        state = supervisor.state

        def look_in():
            assert set(state.workers) == {"camera-1", "camera-2", "gpu-0", "gpu-1", "scorer"}
            if not killed and state.cameras[1].served.get("base"):
                killed.append(psutil.Process(state.workers["gpu-0"].pid).kill())
            if all(camera.served.get("specialist", 0) > 30 for camera in state.cameras.values()):
                raise StopIteration
            assert supervisor.elapsed < 300

        supervisor.supervise(None, look_in)

    assert len(complaints) == 1
    assert "gpu-0 died" in complaints[0]
    assert not (tmp_path / "run" / "crashes.log").exists()
