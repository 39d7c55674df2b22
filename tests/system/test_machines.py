"""Past one machine: a site with its teacher, and a Ray cluster of two nodes. All are on loopback."""

import contextlib
import json
import shutil
import socket
import subprocess
import threading
from dataclasses import replace

import pytest

from sightloop.evaluation.simulated import write_clip
from sightloop.storage.certificates import trusted_certificates
from sightloop.storage.history import History
from sightloop.storage.recordings import Bookmarks
from sightloop.storage.run import Run
from sightloop.storage.versions import ModelStore
from sightloop.stream.simulated import SimulatedCamera
from testbed.cluster import ON_LOOPBACK, kill_node_of, ray_cluster
from testbed.http_cameras import PASSWORD, USER, http_camera, self_signed
from testbed.processes import COMMAND, answer, fetch, free_port, running, sightloop, wait_for
from tests.conftest import HOG
from tests.system.test_watch import answers


class Link:
    """A TCP relay that can be cut, and that keeps what passes."""

    def __init__(self, port):
        self.listener, self.up, self.ends, self.passed = socket.create_server(("127.0.0.1", 0)), True, [], bytearray()
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def cut(self):
        self.up = False
        for end in self.ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self, port):
        while True:
            near, far = self.listener.accept()[0], socket.socket()
            if not self.up or far.connect_ex(("127.0.0.1", port)):
                near.close()
                continue
            self.ends += near, far
            for pair in (near, far), (far, near):
                threading.Thread(target=self._relay, args=pair, daemon=True).start()

    def _relay(self, source, sink):
        with contextlib.suppress(OSError):
            while content := source.recv(65536):
                self.passed += content
                sink.sendall(content)


def keyframes(run):
    return sum(camera["keyframes"] for camera in answer("status", "--run", run)["cameras"])


def test_a_site_learns_from_its_teacher_and_goes_on_while_the_link_is_cut(taught, tmp_path):
    with Run(taught) as run:
        run.db.execute("UPDATE cameras SET name = 'yard/camera-1'")
    assert not sightloop("keys", "yard", "--output", tmp_path / "keys").returncode
    assert (tmp_path / "keys" / "yard.json").stat().st_mode & 0o077 == 0
    (tmp_path / "quick.yaml").write_text("effort: 0.01\ndashboard: off")
    port, output, log = free_port(), tmp_path / "out.jsonl", tmp_path / "log"
    link, quick = Link(port), ("--config", tmp_path / "quick.yaml")
    teach = (
        "teach",
        "--run",
        taught,
        "--listen",
        f"127.0.0.1:{port}",
        "--keys",
        tmp_path / "keys/teacher.json",
    )
    watch = "watch", "simulated:0", "--run", tmp_path / "site", "--output", output, "--tier", "fast", "--base", HOG
    watch += "--teacher", f"127.0.0.1:{link.listener.getsockname()[1]}", "--keys", tmp_path / "keys/yard.json"

    with running([*COMMAND, *teach, *quick]), running([*COMMAND, *watch, *quick], stderr=log.open("w")):
        wait_for(lambda: answers(output) and answers(output)[-1]["model"] == "specialist")
        said = log.read_text().count("isn't teaching")
        link.cut()
        wait_for(lambda: log.read_text().count("isn't teaching") > said, 60)
        answered, learned = len(answers(output)), keyframes(taught)
        wait_for(lambda: len(answers(output)) > answered + 24)
        assert {each["model"] for each in answers(output)[answered:]} == {"specialist"}
        link.up = True
        wait_for(lambda: keyframes(taught) > learned)
        assert not sightloop("pin", 0, "--run", taught).returncode
        wait_for(lambda: answers(output)[-1]["model"] == "base", 60)
    with Run(taught) as teacher, Run(tmp_path / "site") as site:  # So a restarted site isn't sent that swap again.
        latest = History(teacher, teacher.camera(None)).latest_change()
        assert History(site, site.camera(None)).teachers_swap() == latest
    assert "is back" in log.read_text()
    assert answer("status", "--run", taught)["cameras"][1:] == []
    assert b"JFIF" not in link.passed
    assert len(link.passed) > 2_000_000


@pytest.fixture
def cluster(monkeypatch):
    for name, value in ON_LOOPBACK.items():
        monkeypatch.setenv(name, value)
    with ray_cluster() as started:
        yield started


def versions(run, name):
    with Run(run) as opened:
        return [swap.deployment.version for swap in History(opened, opened.camera(name)).swaps()]


@pytest.mark.cluster
def test_recordings_are_learned_once_though_a_node_dies(cluster, taught, tmp_path):
    (address, family), run = cluster, taught
    with Run(run) as opened:
        opened.db.executescript("UPDATE cameras SET name = 'long', keyframes = 0; DELETE FROM recordings")
        shutil.rmtree(run / "clips")
        opened.db.execute("DELETE FROM clips")
        # At too small an input size the serving version is poor, so the first round's is promoted.
        store = ModelStore(opened, opened.camera("long"))
        store.save(1, replace(store.load(1), settings=store.load(1).settings | {"size": [224, 176]}))
    for name, takes in ("long", 3), ("short", 1):
        (tmp_path / name).mkdir()
        for segment in range(takes):
            indices = range(1000 * segment, 1000 * segment + (64 if name == "long" else 20))
            write_clip(SimulatedCamera(), indices, tmp_path / name / f"{segment}.mp4", tmp_path / "unused.json")
    cameras = [{"name": name, "source": str(tmp_path / name)} for name in ("long", "short")]
    (tmp_path / "c.yaml").write_text(json.dumps({"cameras": cameras, "effort": 0.01}))
    replay = "replay", "--config", tmp_path / "c.yaml", "--run", run, "--ray", address, "--json"
    with running([*COMMAND, *replay], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        wait_for(lambda: len(versions(run, "long")) > 3 or process.poll() is not None)
        with Run(run) as opened:
            promoted, places = versions(run, "long"), Bookmarks(opened, opened.camera("long")).places()
        kill_node_of(family, "camera-1")
        printed, said = process.communicate(timeout=300)
    assert process.returncode == 0, said
    assert "the node that had long is gone" in said
    assert versions(run, "long")[: len(promoted)] == promoted
    with Run(run) as opened:
        assert [list(Bookmarks(opened, each).places().values()) for each in opened.cameras()] == [[None] * 3, [None]]
    assert 0 < len(places) < 3
    # An episode is 23 frames, of which every other one is a keyframe. A recording is resumed between two episodes.
    assert [each["keyframes"] for each in json.loads(printed)["cameras"]] == [99, 10]


@pytest.mark.cluster
def test_a_live_camera_resumes_on_another_node_with_its_model(cluster, taught, tmp_path):
    (address, family), output, port = cluster, tmp_path / "out.jsonl", free_port()
    watch = (
        "watch",
        "simulated:0",
        "--run",
        taught,
        "--ray",
        address,
        "--output",
        output,
        "--dashboard",
        port,
        "--tier",
        "fast",
    )
    with running([*COMMAND, *watch], stderr=subprocess.DEVNULL):
        wait_for(lambda: len(answers(output)) > 8)
        kill_node_of(family, "camera-1")
        answered = len(answers(output))
        wait_for(lambda: len(answers(output)) > answered + 24)
        assert {(each["model"], each["version"] > 0) for each in answers(output)} == {("specialist", True)}
        (camera,) = json.loads(fetch(taught, port, "api/run")[1])["cameras"]
        assert camera["live"]["link"] == "up"
        assert not sightloop("pin", 0, "--run", taught).returncode
        wait_for(lambda: answers(output)[-1]["model"] == "base", 60)


def certificates(run):
    with Run(run) as opened:
        return trusted_certificates(opened)


@pytest.mark.cluster
def test_a_new_node_refuses_a_certificate_that_has_changed_since_the_first_saw_it(cluster, taught, program, tmp_path):
    first, second = (self_signed(program("openssl"), tmp_path / name) for name in ("first.pem", "second.pem"))
    (address, family), port, log = cluster, free_port(), tmp_path / "log"
    watch = "watch", f"https://{USER}:{PASSWORD}@127.0.0.1:{port}/snapshot", "--run", taught, "--ray", address
    with running([*COMMAND, *watch, "--dashboard", "off"], stderr=log.open("w")):
        with http_camera(certificate=first, port=port):
            wait_for(lambda: certificates(taught))
            kill_node_of(family, "camera-1")
        with http_camera(certificate=second, port=port) as impostor:
            wait_for(lambda: "sightloop trust" in log.read_text() or impostor.requests)
            assert impostor.requests == []
    assert f"--run {taught}" in log.read_text().partition("sightloop trust")[2]
