"""`watch` against a real RTSP server, with the real base."""

import json
import os
import signal
import subprocess
import threading
import time
from urllib.parse import quote

import av
import psutil
import pytest

from sightloop.stream.simulated import FPS, SIZE, SimulatedCamera
from tests.system.processes import COMMAND, all_gone, answer, free_port, is_listening, running, sightloop, wait_for

PASSWORD = "pl@nted#s3cret"
SERVER = """
logLevel: error
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtspAuthMethods: [digest]
rtmp: false
hls: false
webrtc: false
srt: false
authInternalUsers:
- {{user: any, permissions: [{{action: publish}}]}}
- {{user: cam, pass: "{password}", permissions: [{{action: read}}]}}
paths: {{all_others: {{}}}}
"""


def publish(url, stop):
    """Simulated video that never repeats, at its own pace."""
    camera, start, index = SimulatedCamera(), time.monotonic(), 0
    with av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as container:
        stream = container.add_stream("libx264", FPS, {"g": "8", "preset": "ultrafast", "tune": "zerolatency"})
        stream.width, stream.height = SIZE
        while not stop.wait(max(start + index / FPS - time.monotonic(), 0)):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(camera.frame(index).image, "rgb24")))
            index += 1


@pytest.fixture
def place(mediamtx, tmp_path):
    port, stop = free_port(), threading.Event()
    (tmp_path / "mediamtx.yml").write_text(SERVER.format(port=port, password=PASSWORD))
    with running([mediamtx, "mediamtx.yml"], cwd=tmp_path):
        wait_for(lambda: is_listening(port), 30)
        publisher = threading.Thread(target=publish, args=(f"rtsp://127.0.0.1:{port}/yard", stop))
        publisher.start()
        yield f"127.0.0.1:{port}/yard"
        stop.set()
        publisher.join()


def answers(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def test_it_learns_swaps_survives_a_dead_trainer_stops_and_resumes(place, clips, tmp_path):
    run, output = tmp_path / "run", tmp_path / "answers.jsonl"
    (tmp_path / "quick.yaml").write_text("effort: 0.6")
    watch = "watch", f"rtsp://cam:{quote(PASSWORD)}@{place}", "--run", run, "--config", tmp_path / "quick.yaml"
    heldout = "--heldout", clips / "heldout.mp4", "--labels", clips / "heldout.json"

    with running([*COMMAND, *watch, "--output", output], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        wait_for(lambda: answers(output))
        wait_for(lambda: [each for each in psutil.Process(process.pid).children() if each.nice() >= 10])[0].kill()
        wait_for(lambda: sum(each["model"] == "specialist" for each in answers(output)) > 16)
        workers = psutil.Process(process.pid).children(recursive=True)
        command_lines = " ".join(word for worker in workers for word in worker.cmdline())
        os.killpg(process.pid, signal.SIGINT)
        printed, _ = process.communicate(timeout=30)
        wait_for(lambda: all_gone(workers), 30)

    assert process.returncode == 0
    assert "the trainer died" in printed
    assert "Traceback" not in printed
    served = answers(output)
    swap = next(position for position, each in enumerate(served) if each["model"] == "specialist")
    assert {each["model"] for each in served[:swap]} == {"base"}
    assert any(each["detections"] for each in served[:swap])

    resumed = answer(*watch, *heldout, "--duration", 15)
    assert resumed["served"]["specialist"] > 0
    assert resumed["history"][-1]["ap50_fast"] > resumed["history"][0]["ap50"] + 10
    stored = b"".join(path.read_bytes() for path in run.rglob("*") if path.is_file())
    assert "s3cret" not in printed + command_lines + json.dumps(resumed) + stored.decode("latin-1")


def test_a_wrong_password_gets_one_message(place, clips, tmp_path):
    done = sightloop("watch", f"rtsp://cam:wr0ng@{place}", "--run", tmp_path / "run")
    assert (done.returncode, done.stderr) == (2, f"sightloop: wrong user name or password for rtsp://{place}\n")
