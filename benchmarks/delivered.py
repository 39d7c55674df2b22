"""F1 of the boxes that `watch --output` delivers at each camera's own pace, beside YOLOX-Nano on every frame.

It needs ffmpeg. The scenes' own tools make each video, score it and run the peer.
"""

import importlib
import json
import shutil
import statistics
import sys
from pathlib import Path

from benchmarks.scene import SCENES, parser
from sightloop.stream.recording import Recording

LEADS = {"new": 15, "learned": 180}
"""Seconds for which the camera is watched before the scored frames."""
_STARTING_SECONDS = 4


def main():
    options = parser(__doc__)
    options.add_argument("--scenes", nargs="+", default=list(SCENES), choices=SCENES)
    options.add_argument("--ages", nargs="+", default=list(LEADS), choices=LEADS)
    options.add_argument("--scouts", nargs="+", default=["off", "yolox"], choices=["off", "yolox"])
    options.add_argument("--no-peer", action="store_true")
    arguments = options.parse_args()
    sys.path.insert(0, str(arguments.shared / "tools"))
    delivered, peer = map(importlib.import_module, ("delivered", "peer"))
    command, scouts = Path(sys.executable).with_name("sightloop"), {"off": "off", "yolox": peer.MODEL}

    columns = {}
    for name in arguments.scenes:
        scene = arguments.shared / "scenes" / name
        *_, last = Recording(scene / "heldout.mp4")
        if not arguments.no_peer:
            columns.setdefault("YOLOX-Nano", []).append(peer.measure(scene)["f1"])
        for age in arguments.ages:
            for scout in arguments.scouts:
                run = arguments.runs / "delivered" / f"{name}-{age}-{scout}"
                shutil.rmtree(run, ignore_errors=True)
                # A watch of a file would go on to learn all of it.
                duration = str(LEADS[age] + last.time + _STARTING_SECONDS)
                found = delivered.measure(
                    command, scene, run, LEADS[age], "--scout", scouts[scout], "--duration", duration
                )
                print(name, age, f"scout {scout}", json.dumps(found), flush=True)
                columns.setdefault(f"{age}, scout {scout}", []).append(found["f1"])

    print("\n| scene |", " | ".join(columns), "|\n|" + " --- |" * (len(columns) + 1))
    rows = [*zip(arguments.scenes, *columns.values(), strict=True), ("mean", *map(statistics.mean, columns.values()))]
    for name, *figures in rows:
        print(f"| {name} |", " | ".join(f"{figure:.1f}" for figure in figures), "|")


if __name__ == "__main__":
    main()
