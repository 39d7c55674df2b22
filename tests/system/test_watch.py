"""`watch` against a real RTSP server."""

import base64
import json
import os
import re
import signal
import subprocess
from urllib.parse import quote

import psutil
import pytest

from testbed.processes import (
    COMMAND,
    addresses,
    all_gone,
    answer,
    fetch,
    free_port,
    running,
    sightloop,
    traced,
    wait_for,
)
from testbed.rtsp import PASSWORD, Camera, rtsp_server
from testbed.site import film
from testbed.videos import loop
from tests.conftest import HOG


@pytest.fixture
def camera(mediamtx, tmp_path):
    with rtsp_server() as server, Camera(server, "yard").start(film(tmp_path, frames=480)) as camera:
        yield camera


def answers(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def test_it_learns_swaps_survives_a_dead_learner_leaks_nothing_stops_and_resumes(camera, clips, program, tmp_path):
    run, output, port, broker = tmp_path / "run", tmp_path / "answers.jsonl", free_port(), free_port()
    mqtt = {"host": "127.0.0.1", "port": broker, "user": "me", "password": PASSWORD}
    (tmp_path / "quick.yaml").write_text(json.dumps({"effort": 0.4, "base": str(HOG), "mqtt": mqtt, "dashboard": port}))
    watch = "watch", f"{camera.url}?token={quote(PASSWORD)}", "--run", run, "--config", tmp_path / "quick.yaml"
    trace = traced(program("strace"), tmp_path / "calls")

    with running(
        [*trace, *COMMAND, *watch, "--output", output, "--tier", "fast"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        wait_for(lambda: answers(output))
        next(each for each in psutil.Process(process.pid).children(recursive=True) if each.name() == "learner").kill()
        wait_for(lambda: sum(each["model"] == "specialist" for each in answers(output)) > 16)
        workers = psutil.Process(process.pid).children(recursive=True)
        shown = " ".join(word for worker in workers for word in worker.cmdline())
        for page in "", "api/run", "api/cameras/1", "api/cameras/1/clips", "metrics", "health":
            status, text = fetch(run, port, page)
            assert status == 200, text
            shown += text
        sockets = re.search(r'sun_path="(.*)/supervisor"', (tmp_path / "calls").read_text())[1]
        assert [os.stat(each).st_mode & 0o077 for each in (run, sockets)] == [0, 0]  # noqa: PTH116
        os.killpg(process.pid, signal.SIGINT)
        printed, _ = process.communicate(timeout=30)
        wait_for(lambda: all_gone(workers), 30)

    assert process.returncode == 0
    assert "the learner died" in printed
    assert "Traceback" not in printed
    served = answers(output)
    swap = next(position for position, each in enumerate(served) if each["model"] == "specialist")
    assert {each["model"] for each in served[:swap]} == {"base"}
    assert any(each["detections"] for each in served[:swap])
    given = int(re.search(r":(\d+)", camera.place)[1]), port, broker
    # The others are the pairs of sockets with which the two MQTT clients wake their own threads.
    assert [host for host, _ in addresses(tmp_path / "calls") - {("127.0.0.1", at) for at in given}] == [
        "127.0.0.1"
    ] * 2

    resumed = answer(
        *watch,
        "--heldout",
        clips / "heldout.mp4",
        "--labels",
        clips / "heldout.json",
        "--duration",
        8,
        "--tier",
        "fast",
    )
    assert resumed["served"]["specialist"] > 0
    assert resumed["history"][-1]["ap50_fast"] > resumed["history"][0]["ap50"] + 10
    stored = b"".join(path.read_bytes() for path in [output, *run.rglob("*")] if path.is_file()).decode("latin-1")
    for secret in "s3cret", base64.b64encode(f"cam:{PASSWORD}".encode()).decode(), PASSWORD.encode().hex():
        assert secret not in printed + shown + json.dumps(resumed) + stored


def test_a_wrong_password_gets_one_message(mediamtx, real_base, tmp_path):
    with rtsp_server() as server:
        watch = "watch", f"rtsp://cam:wr0ng@{server}/yard", "--run", tmp_path / "run"
        done = sightloop(*watch, "--dashboard", "off", "--scout", "off")
    device, *complaints = done.stderr.splitlines()
    assert device.startswith("Using ")
    assert done.returncode == 2
    assert [each[:-8] for each in complaints] == [f"sightloop: wrong user name or password for rtsp://{server}#"]


def test_a_scout_comes_to_serve_a_new_camera(real_base, shared, tmp_path):
    video = loop(shared / "scenes" / "campus-day" / "adapt.mp4", tmp_path / "long.mp4", 2000)
    output = tmp_path / "answers.jsonl"
    watch = "watch", video, "--run", tmp_path / "run", "--output", output, "--dashboard", "off"
    with running([*COMMAND, *watch, "--scout", shared / "peers" / "yolox_nano.onnx"]):
        wait_for(lambda: any(each["model"] == "scout" and each["detections"] for each in answers(output)))
    assert answers(output)[0]["model"] == "base"


def test_a_scout_that_cant_be_fetched_costs_one_line(tmp_path):
    watch = "watch", "simulated:0", "--run", tmp_path / "run", "--base", HOG, "--scout", "some/model"
    done = sightloop(*watch, "--duration", 6, "--json", HF_ENDPOINT=f"http://127.0.0.1:{free_port()}")
    assert (done.returncode, done.stderr.count("going on without a scout: can't download some/model")) == (0, 1)
    assert json.loads(done.stdout)["served"]["base"] > 0
