"""Many new RTSP cameras at once: how promptly their frames are answered, and when each has a specialist.

It needs mediamtx. The server and the publishers run on the same cores. The cameras show three scenes, mirrored or not,
each from a different moment.
"""

import contextlib
import json
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.scene import parser
from sightloop.adapter.rounds import has_model
from sightloop.storage.run import Run
from sightloop.stream.recording import Recording
from testbed.processes import COMMAND, running
from testbed.rtsp import Camera, rtsp_server
from testbed.videos import encode, megabytes

_SCENES = "campus-day", "campus-night", "courtyard-thermal"
FPS = 5


def video_for(arguments, number):
    path = arguments.runs / "videos" / f"newcomer-{number}.mp4"
    if not path.exists():
        scene, turn = _SCENES[number % len(_SCENES)], number // len(_SCENES)
        images = [frame.image for frame in Recording(arguments.shared / "scenes" / scene / "adapt.mp4")]
        images = images[50 * turn :] + images[: 50 * turn]
        encode((np.ascontiguousarray(each[:, ::-1]) if turn % 2 else each for each in images), path, (640, 480), FPS)
    return path


def main():
    options = parser(__doc__)
    options.add_argument("--cameras", type=int, default=16)
    options.add_argument("--minutes", type=float, default=30, help="at most")
    options.add_argument("--scout", default="off")
    arguments = options.parse_args()
    videos = [video_for(arguments, number) for number in range(arguments.cameras)]
    with contextlib.ExitStack() as stack:
        folder, server = Path(stack.enter_context(tempfile.TemporaryDirectory())), stack.enter_context(rtsp_server())
        listed = []
        for number, video in enumerate(videos):
            listed.append({"name": number, "source": stack.enter_context(Camera(server, number).start(video)).url})
            time.sleep(1 / FPS / arguments.cameras)
        (folder / "site.yaml").write_text(json.dumps({"cameras": listed, "scout": arguments.scout}))
        watch = "watch", "--config", folder / "site.yaml", "--run", folder / "run", "--output", folder / "out.jsonl"
        process = stack.enter_context(running([*COMMAND, *watch], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        start, learned, memory = time.time(), 0, 0
        while learned < arguments.cameras and time.time() - start < 60 * arguments.minutes:
            time.sleep(20)
            with Run(folder / "run") as run:
                before, learned = learned, sum(has_model(run, camera) for camera in run.cameras())
            memory = max(memory, megabytes(psutil.Process(process.pid)))
            if learned > before:
                print(f"{learned} have a specialist after {(time.time() - start) / 60:.1f} minutes", flush=True)
        process.send_signal(signal.SIGINT)
        seconds = time.time() - start
        process.wait()
        results = [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()]

    delays, sent = 1000 * np.array([each["delay"] for each in results]), seconds * FPS * arguments.cameras
    firsts = {each["camera"]: each["time"] - start for each in reversed(results)}
    print(f"Of the frames sent since the command started, {(delays <= 200).sum() / sent:.1%} were answered in 200 ms.")
    print(f"{len(firsts)} cameras were answered, the last after {max(firsts.values()):.0f} s.")
    print("Delays from arrival: median {:.0f} ms, 99th percentile {:.0f} ms.".format(*np.percentile(delays, [50, 99])))
    print(f"{learned} have a specialist after {seconds / 60:.1f} minutes. Memory peaked at {memory:.0f} MB.")


if __name__ == "__main__":
    main()
