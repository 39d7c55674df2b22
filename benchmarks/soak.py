"""Memory and the run folder's size, over two hours live or a day of video, with a quota that is soon reached."""

import argparse
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil

import sightloop
from sightloop.config import DEFAULT_BASE
from sightloop.serving.results import NO_MODEL
from sightloop.storage.episodes import EpisodeStore
from sightloop.storage.run import Run
from sightloop.stream.simulated import SIZE, SimulatedCamera
from testbed.fakes import by_difference
from testbed.faults import keep_training
from testbed.site import Site
from testbed.videos import encode, loop, megabytes

LIMITS = {"buffer_megabytes": 20, "quota_megabytes": 50}
MOST_GROWTH = 1.05
"""Of memory, from the second fifth of the time to the last. The first includes loading the models."""


def level(process, run):
    files = (path for path in run.rglob("*") if path.suffix != ".partial")
    return megabytes(process), sum(path.stat().st_size for path in files if path.is_file()) / 1e6


def live(folder, minutes):
    """With the real base. A round is asked for every two minutes, which is more often than they fall due."""
    with Site(folder, 1, DEFAULT_BASE, effort=0.1, **LIMITS) as site:
        site.start()
        for step in range(minutes * 12):
            time.sleep(5)
            if step % 24 == 0:
                keep_training(site.run)
            yield level(psutil.Process(site.process.pid), site.run)
        ended = site.stop()
        print(f"{ended['frames']} frames, {ended['dropped']} dropped, {len(ended['history']) - 1} swaps")
        unanswered = ended["served"].get(NO_MODEL, 0)
        print(f"{unanswered} frames got no answer, and {len(site.results())} results were written")
        assert len(site.results()) >= ended["frames"] - unanswered
        assert "restarting it" not in site.log(), site.log()
        with Run(site.run) as run:
            print(EpisodeStore(run, run.camera(None)).counts())
            assert run.db.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def day(folder, hours):
    """At 2 frames a second, with a base that takes no time."""
    camera = SimulatedCamera()
    clip = encode((camera.frame(4 * index).image for index in range(600)), folder / "clip.mp4", SIZE, 2)
    video, ended = loop(clip, folder / "day.mp4", hours * 7200), []
    work = lambda: sightloop.replay(video, folder / "run", base=by_difference(camera), effort=0.1, **LIMITS)  # noqa: E731
    (thread := threading.Thread(target=lambda: ended.append(work()))).start()
    while thread.is_alive():
        yield level(psutil.Process(), folder / "run")
        thread.join(1)
    print(f"{ended[0].keyframes} keyframes, {len(ended[0].history) - 1} swaps")


def print_levels(levels):
    print("| fifth | median MB | peak MB | the run's folder at most, MB |")
    for number, part in enumerate(np.array_split(levels, 5), 1):
        print(f"| {number} | {np.median(part[:, 0]):.0f} | {part[:, 0].max():.0f} | {part[:, 1].max():.1f} |")


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("kind", choices=["live", "day"])
    options.add_argument("--length", type=int, help="minutes live, or hours of video")
    arguments = options.parse_args()
    work, length = (live, 120) if arguments.kind == "live" else (day, 24)
    measured = []
    with tempfile.TemporaryDirectory() as folder:
        try:
            measured.extend(work(Path(folder), arguments.length or length))
        finally:  # Hours of figures must outlast a check that fails at their end.
            if len(measured) >= 5:
                print_levels(np.array(measured))
    levels = np.array(measured)
    _, second, *_, last = (np.median(part[:, 0]) for part in np.array_split(levels, 5))
    assert last <= MOST_GROWTH * second, "memory grows"
    assert levels[:, 1].max() <= LIMITS["quota_megabytes"], "the folder has passed its quota"


if __name__ == "__main__":
    main()
