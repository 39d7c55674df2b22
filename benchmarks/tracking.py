"""Tracks and counts: beside ByteTrack on campus-day, on the junction, and over a simulated day.

It uses the campus-day run that `benchmarks.commands` leaves, and replays the junction unless its run is there.
"""

import json
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.commands import sightloop
from benchmarks.scene import parser
from sightloop.config import Settings
from sightloop.core.areas import checked_areas
from sightloop.core.tiers import Tier
from sightloop.serving.offline import OfflinePredictors
from sightloop.serving.reporter import Reporter
from sightloop.stream.recording import Recording
from testbed import day

JUNCTION_LINE = [[0.5, 0], [0.5, 1]]


def campus(arguments):
    scene, run = arguments.shared / "scenes" / "campus-day", arguments.runs / "campus-day"
    tracks, peers = arguments.runs / "campus-day-tracks.txt", arguments.runs / "campus-day-peer.json"
    outputs = "--output", arguments.runs / "found.json", "--tracks", tracks
    sightloop("detect", scene / "heldout.mp4", "--run", run, "--tier", "fast", *outputs)
    frames = list(Recording(scene / "heldout.mp4"))

    sys.path.insert(0, str(arguments.shared / "tools"))
    import peer

    detect = peer.detector(*frames[0].size, 640, "person")
    peers.write_text(json.dumps([detect(frame.image[..., ::-1]) for frame in frames]))
    scorer = Path(__file__).with_name("bytetrack.py")
    subprocess.run([arguments.trackers, scorer, scene / "heldout-mot.txt", tracks, peers], check=True)

    predictor = OfflinePredictors(run, Settings(), Tier.FAST, None).predictor_for(None)
    predictions, reporter = list(map(predictor.predict, frames)), Reporter("", ["person"])
    start = time.thread_time()
    list(map(reporter.report, frames, predictions, strict=True))
    print(f"Tracking and making the result take {1000 * (time.thread_time() - start) / len(frames):.2f} ms a frame.")


def junction(arguments):
    video, run = arguments.shared / "scenes" / "unlabelled" / "junction.mp4", arguments.runs / "junction"
    sightloop("replay", video, "--run", run, "--classes", "vehicle")
    config = arguments.runs / "junction.yaml"
    config.write_text(json.dumps({"cameras": [{"source": str(video), "lines": {"middle": JUNCTION_LINE}}]}))
    outputs = "--output", arguments.runs / "found.json", "--annotated", arguments.runs / "junction.mp4"
    found = sightloop("detect", video, "--run", run, "--tier", "fast", "--config", config, *outputs)
    counts = {each["direction"] or each["event"]: each["count"] for each in found["counts"]}
    print(f"The junction, served by {found['served']}: {counts}")


def simulated_day(hours):
    random, reporter = np.random.default_rng(1), Reporter("", day.CLASSES)
    people, counts = day.walkers(3600 * hours, random), Counter()
    reporter.areas = checked_areas({}, {"path": [[0.3, 0], [0.3, 1]]})
    for frame, prediction in day.day(3600 * hours, people, random):
        counts.update((each.name, each.event) for each in reporter.report(frame, prediction).events)
    print(f"{hours} simulated hours, with one car and {len(people)} passers-by: {dict(counts)}")


def main():
    options = parser(__doc__)
    options.add_argument("--trackers", help="the Python of an environment with the package trackers")
    options.add_argument("--parts", nargs="+", default=["campus", "junction", "day"])
    options.add_argument("--hours", type=int, default=24)
    arguments = options.parse_args()
    if "campus" in arguments.parts:
        campus(arguments)
    if "junction" in arguments.parts:
        junction(arguments)
    if "day" in arguments.parts:
        simulated_day(arguments.hours)


if __name__ == "__main__":
    main()
