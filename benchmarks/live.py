"""Many live RTSP cameras, learned and still learning. It needs mediamtx, and the run that `benchmarks.commands` leaves.

The server and the publishers run on the same cores. A delay runs from when a frame was due, so it includes theirs.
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
from sightloop.owner.steering import steer
from sightloop.storage.history import History
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Run
from sightloop.stream.recording import Recording
from testbed.processes import COMMAND, running
from testbed.rtsp import Camera, rtsp_server
from testbed.site import clone
from testbed.videos import encode, megabytes


def phases(run, seconds):
    """Yields each one's name as it starts, and again every half second."""
    for camera in run.cameras():
        steer(run, camera, paused=True)
    yield from ["starting"] * 20
    yield from ["learning paused"] * 2 * seconds
    for camera in run.cameras():
        RoundLog(run, camera).repeat()
        steer(run, camera, paused=False)
    yield from ["labelling and training"] * 2 * seconds
    for step in range(seconds // 2):
        camera = run.cameras()[step % len(run.cameras())]
        history = History(run, camera)
        versions = {swap.deployment.fast.version for swap in history.swaps() if swap.deployment.fast.used}
        steer(run, camera, max(versions - {history.serving().version}, default=0))
        yield from ["those, and a swap every 2 s"] * 4


def main():
    options = parser(__doc__)
    options.add_argument("--cameras", type=int, default=16)
    options.add_argument("--fps", type=int, default=5)
    options.add_argument("--seconds", type=int, default=60, help="of each phase")
    arguments = options.parse_args()
    frames = Recording(arguments.shared / "scenes" / "campus-day" / "heldout.mp4")
    video = encode(
        (f.image for f in frames), arguments.runs / "videos" / f"vga-{arguments.fps}.mp4", (640, 480), arguments.fps
    )
    with contextlib.ExitStack() as stack:
        folder, server = Path(stack.enter_context(tempfile.TemporaryDirectory())), stack.enter_context(rtsp_server())
        clone(arguments.runs / "campus-day", folder / "run", arguments.cameras)
        listed = []
        for number in range(1, arguments.cameras + 1):
            listed.append({"name": number, "source": stack.enter_context(Camera(server, number).start(video)).url})
            time.sleep(1 / arguments.fps / arguments.cameras)
        (folder / "site.yaml").write_text(json.dumps({"cameras": listed}))
        watch = "watch", "--config", folder / "site.yaml", "--run", folder / "run", "--output", folder / "out.jsonl"
        process = stack.enter_context(running([*COMMAND, *watch], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        spans, memory, busy = {}, {}, {}
        for step, name in enumerate(phases(stack.enter_context(Run(folder / "run")), arguments.seconds)):
            start = spans.get(name, [time.time()])[0]
            busy.setdefault(name, []).append(psutil.cpu_percent(0.5))
            if step % 20 == 19:
                memory[name] = max(memory.get(name, 0), megabytes(psutil.Process(process.pid)))
            spans[name] = start, time.time()
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        process.wait()
        results = [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()]

    origins = {}
    for each in results:
        origins.setdefault(each["camera"], []).append(each["time"] - each["frame"] / arguments.fps)
    # The frames that a new connection has buffered come early.
    origins = {camera: np.percentile(offsets[20:], 1) for camera, offsets in origins.items()}
    due = np.array([origins[each["camera"]] + each["frame"] / arguments.fps for each in results])
    delays = 1000 * (np.array([each["time"] + each["delay"] for each in results]) - due)
    own = 1000 * np.array([each["delay"] for each in results])
    print("| phase | answered within 250 ms | median ms | 99th percentile | the same, from arrival | cores busy | MB |")
    for name, (start, end) in list(spans.items())[1:]:
        inside, sent = (due >= start) & (due < end), (end - start) * arguments.fps * arguments.cameras
        figures = np.median(delays[inside]), np.percentile(delays[inside], 99), np.percentile(own[inside], 99)
        share, used = min((delays[inside] <= 250).sum() / sent, 1), np.mean(busy[name])
        print(
            "| {} | {:.1%} | {:.1f} | {:.1f} | {:.1f} | {:.0f}% | {:.0f} |".format(
                name, share, *figures, used, memory[name]
            )
        )
    print(f"\n{np.mean([each['model'] == 'specialist' for each in results]):.1%} were answered by a specialist.")


if __name__ == "__main__":
    main()
