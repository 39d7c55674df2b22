"""What each further frame costs through each interface as pictures get larger, beside decoding it.

It uses the `fast` tier of the campus-day run that `benchmarks.commands` leaves.
"""

import json
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import av
import psutil

import sightloop
from benchmarks.scene import parser
from sightloop.owner.steering import steer
from sightloop.storage.run import Run
from sightloop.stream.recording import Recording
from testbed.processes import COMMAND, running
from testbed.site import clone
from testbed.videos import encode, loop, timed

SIZES = (320, 240), (1440, 1080), (3840, 2880)
FPS = 7
_FEW, _MANY = 14, 294
_STARTING_SECONDS, _WATCHED_SECONDS = 6, 8


def decoding(video):
    """By PyAV, to RGB at the picture's full size."""
    start = time.perf_counter()
    with av.open(video) as container:
        for picture in container.decode(video=0):
            picture.to_ndarray(format="rgb24")
    return (time.perf_counter() - start) / _MANY


def detecting(video, length, run, folder):
    return timed("detect", video, "--run", run, "--tier", "fast", "--output", folder / "found.json")[0]


def evaluating(video, length, run, folder):
    """With every frame labelled."""
    images = [{"id": index, "file_name": f"{index}.jpg"} for index in range(length)]
    boxes = [{"id": 1, "image_id": 0, "category_id": 1, "bbox": [9, 9, 9, 9]}]
    labels = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "person"}]}
    (folder / "labels.json").write_text(json.dumps(labels))
    return timed("eval", video, "--run", run, "--tier", "fast", "--labels", folder / "labels.json")[0]


def from_python(video, run):
    """Without the decoding."""
    model, seconds = sightloop.load(run, tier="fast"), []
    with av.open(video) as container:
        for picture in container.decode(video=0):
            image = picture.to_ndarray(format="rgb24")
            start = time.perf_counter()
            model.detect(image, picture.time)
            seconds.append(time.perf_counter() - start)
    return sum(seconds[1:]) / len(seconds[1:])


def watching(video, run, folder):
    """The processor time of all its processes, with learning paused."""
    clone(run, folder / "run", 1)
    with Run(folder / "run") as copy:
        steer(copy, copy.camera(None), paused=True)
    watch = "watch", video, "--run", folder / "run", "--tier", "fast", "--scout", "off", "--dashboard", "off"
    with running([*COMMAND, *watch], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        time.sleep(_STARTING_SECONDS)
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        before = sum(sum(each.cpu_times()[:2]) for each in family)
        time.sleep(_WATCHED_SECONDS)
        after = sum(sum(each.cpu_times()[:2]) for each in family)
        process.send_signal(signal.SIGINT)
        process.wait()
    return (after - before) / (_WATCHED_SECONDS * FPS)


def main():
    arguments = parser(__doc__).parse_args()
    run, frames = arguments.runs / "campus-day", list(Recording(arguments.shared / "scenes/campus-day/heldout.mp4"))
    print("| ms a frame | decoding | `detect` | `eval` | `sightloop.load` | `watch`, processor time |")
    print("| --- " * 6 + "|")
    for size in SIZES:
        source = encode((each.image for each in frames[:70]), arguments.runs / f"videos/size-{size[0]}.mp4", size, FPS)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            short, long = loop(source, folder / "short.mp4", _FEW), loop(source, folder / "long.mp4", _MANY)
            seconds = [decoding(long)]
            for command in detecting, evaluating:
                further = command(long, _MANY, run, folder) - command(short, _FEW, run, folder)
                seconds.append(further / (_MANY - _FEW))
            seconds += [from_python(source, run), watching(long, run, folder)]
        print(f"| {size[0]}×{size[1]} |", " | ".join(f"{1000 * each:.1f}" for each in seconds), "|", flush=True)


if __name__ == "__main__":
    main()
