"""Each tier beside what it is meant to beat, taking turns on the same frames of campus-day and the same cores.

It uses the runs that `benchmarks.commands` and `benchmarks.manifold` leave.
"""

import contextlib
import itertools
import statistics
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

import av
import cv2
import numpy as np

from benchmarks.scene import parser
from sightloop.config import DEFAULT_BASE, Settings
from sightloop.core.tiers import Tier
from sightloop.core.types import Frame
from sightloop.models.compute import CPU
from sightloop.models.scout import load_scout
from sightloop.serving.offline import OfflinePredictors
from sightloop.stream.recording import Recording
from testbed.videos import encode, loop, timed


def tier(run, name, frames):
    """With resizing, background upkeep and post-processing, but not decoding."""
    predictors = OfflinePredictors(run, Settings(), name, None)

    def milliseconds():
        predictor = predictors.predictor_for(None)
        predictor.predict(frames[0])
        return each(predictor.predict, frames[1:])

    return milliseconds


def each(work, frames):
    # A frame keeps its resized copies, which a later turn mustn't be spared making.
    frames = [replace(frame) if isinstance(frame, Frame) else frame for frame in frames]
    start = time.perf_counter()
    for frame in frames:
        work(frame)
    return 1000 * (time.perf_counter() - start) / len(frames)


def plain_transformers(frames):
    import torch
    import transformers

    processor = transformers.AutoImageProcessor.from_pretrained(DEFAULT_BASE)
    model = transformers.AutoModelForObjectDetection.from_pretrained(DEFAULT_BASE, dtype=torch.float32)

    @torch.inference_mode()
    def detect(frame):
        outputs = model(**processor(images=frame.image, return_tensors="pt"))
        processor.post_process_object_detection(outputs, 0.01, [frame.size[::-1]])

    return lambda: each(detect, frames)


@contextlib.contextmanager
def peer(python, name, video, frames):
    command = [python, Path(__file__).with_name("peers.py"), name, video.absolute(), str(frames)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:
        next(line for line in process.stdout if line == "ready\n")
        yield lambda: process.stdin.write("\n") and float(process.stdout.readline())


def compare(name, ours, theirs, turns=5):
    own, other = map(statistics.median, zip(*((ours(), theirs()) for _ in range(turns)), strict=True))
    print(f"| {name} | {own:.2f} | {other:.2f} | {other / own:.2f} |", flush=True)


def main():
    options = parser(__doc__)
    options.add_argument("--yolo", help="the Python of an environment with ultralytics: see peers.py")
    options.add_argument("--opencv4", help="the Python of one with OpenCV 4")
    options.add_argument("--quick", action="store_true", help="only the specialist's rows")
    arguments = options.parse_args()
    run, video = arguments.runs / "campus-day", arguments.shared / "scenes" / "campus-day" / "heldout.mp4"
    frames, scratch = list(Recording(video)), arguments.runs / "videos"
    random = np.random.default_rng(0)
    noisy = (cv2.add(frames[0].image, random.normal(0, 2, frames[0].image.shape), dtype=cv2.CV_8U) for _ in frames)
    still = list(Recording(encode(noisy, scratch / "still.mp4", frames[0].size, 7)))
    fast = tier(run, Tier.FAST, frames)

    print("| ours, against | ms a frame | theirs | times faster |\n| --- | --- | --- | --- |")
    if arguments.yolo:
        with peer(arguments.yolo, "yolo-int8", video, len(frames)) as yolo:
            compare("`fast`, against YOLO26n, both in 8 bits", fast, yolo)
        with peer(arguments.yolo, "yolo", video, len(frames)) as yolo:
            compare("`fast`, against YOLO26n as exported", fast, yolo)
            with mock.patch("sightloop.models.runtimes.openvino.quantise"):
                compare("`fast`, against YOLO26n, neither in 8 bits", tier(run, Tier.FAST, frames), yolo)
    _, yolox = load_scout(str(arguments.shared / "peers" / "yolox_nano.onnx"), ["person"], CPU)
    with mock.patch("sightloop.models.runtimes.openvino.quantise"):
        whole = tier(run, Tier.FAST, frames)
        compare("`fast`, against YOLOX-Nano, neither in 8 bits", whole, lambda: each(yolox.detect, frames[:60]))
    compare("`fast` where nothing moves, against a busy frame", tier(run, Tier.FAST, still), fast)

    source = encode((frame.image for frame in frames), scratch / "day.mp4", frames[0].size, 7)
    short, long = scratch / "short.mp4", scratch / "long.mp4"

    def detect(path, *more):
        return timed("detect", path, "--run", run, "--output", scratch / "found.json", *more)[0]

    def decode():
        with av.open(long) as container:
            pictures = container.decode(video=0)
            return each(lambda _: next(pictures).to_ndarray(format="rgb24"), range(2000))

    further = lambda: (detect(long, "--tier", "fast") - detect(short, "--tier", "fast")) / 2  # noqa: E731
    for name, original in ("as it is", video), ("encoded more lightly", source):
        loop(original, short, 100), loop(original, long, 2100)
        compare(f"`detect --tier fast`, each further frame, against decoding: the clip {name}", further, decode, 3)
    if arguments.quick:
        return
    compare("`base`, against plain transformers", tier(run, Tier.BASE, frames[:7]), plain_transformers(frames[:3]), 3)
    few = [replace(frame, time=frame.index) for frame in itertools.islice(frames, 4)]
    compare("`best`, against `base`", tier(run, Tier.BEST, few), tier(run, Tier.BASE, few), 3)
    if arguments.opencv4:
        with peer(arguments.opencv4, "hog", video, 10) as hog:
            compare(
                "HOG, against OpenCV 4's", tier(arguments.runs / "manifold-campus-day", Tier.BASE, frames[:11]), hog, 3
            )

    one = loop(source, scratch / "one.mp4", 1)
    print("\n| start | seconds |\n| --- | --- |")
    for name, seconds in {
        "`--help`": lambda: timed("--help")[0],
        "`status`": lambda: timed("status", "--run", run)[0],
        "`detect` on one frame, `fast`": lambda: detect(one, "--tier", "fast"),
        "`detect` on one frame, `best`": lambda: detect(one),
    }.items():
        print(f"| {name} | {statistics.median(seconds() for _ in range(3)):.2f} |")


if __name__ == "__main__":
    main()
