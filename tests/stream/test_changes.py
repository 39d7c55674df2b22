from concurrent.futures import ThreadPoolExecutor

from sightloop.owner.steering import steer
from sightloop.storage.activity import record_supervisor_address
from sightloop.stream.changes import Changed
from sightloop.stream.transport import Inbox


def test_an_owners_change_is_announced_to_a_running_supervisor(run, camera, tmp_path):
    inbox = Inbox(f"ipc://{tmp_path}/s", Changed)
    record_supervisor_address(run, f"ipc://{tmp_path}/s")
    with ThreadPoolExecutor(1) as executor:
        heard = executor.submit(inbox.receive, 30)
        steer(run, camera, paused=True)
        assert heard.result() == Changed(camera.id)
    inbox.close()


def test_a_supervisor_that_has_gone_is_no_obstacle(run, camera, tmp_path):
    record_supervisor_address(run, f"ipc://{tmp_path}/gone/supervisor")
    assert "learning is paused" in steer(run, camera, paused=True)
