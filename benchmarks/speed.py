"""Milliseconds a frame for each tier of a run, with resizing, background upkeep and post-processing."""

import argparse
import itertools
import time
from pathlib import Path

from sightloop.config import Settings
from sightloop.service.offline import OfflineDetector
from sightloop.stream.recording import Recording
from sightloop.tiers import Tier


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("video", type=Path)
    options.add_argument("--run", type=Path, required=True)
    options.add_argument("--frames", type=int, default=60)
    arguments = options.parse_args()
    recording = Recording(arguments.video)
    first, *frames = itertools.islice(recording, arguments.frames + 1)

    print("| tier | ms a frame | times the base's speed | served by |\n| --- | --- | --- | --- |")
    seconds = {}
    for tier in Tier.BASE, Tier.BEST, Tier.FAST:
        detector = OfflineDetector(recording, arguments.run, Settings(), tier, None, print)
        detector.detect(first)
        start = time.perf_counter()
        for frame in frames:
            detector.detect(frame)
        seconds[tier] = (time.perf_counter() - start) / len(frames)
        ratio = seconds[Tier.BASE] / seconds[tier]
        print(f"| `{tier}` | {1000 * seconds[tier]:.1f} | {ratio:.1f} | {', '.join(detector.served)} |", flush=True)


if __name__ == "__main__":
    main()
