"""Time `replay` as a user calls it, and score what `detect` then writes with the scenes' own scorer."""

import json
import subprocess
import sys
import time

from benchmarks.scene import SCENES, parser


def json_of(*command):
    return json.loads(subprocess.run([sys.executable, *map(str, command)], check=True, stdout=subprocess.PIPE).stdout)


def sightloop(*arguments):
    return json_of("-m", "sightloop", *arguments, "--json")


def scored(arguments, scene, run, tier):
    folder, output = arguments.shared / "scenes" / scene, f"{run}-{tier}.json"
    choice = "--run", run, "--tier", tier, "--every", SCENES[scene][1]
    sightloop("detect", folder / "heldout.mp4", *choice, "--output", output)
    return json_of(arguments.shared / "tools" / "score.py", folder, output)


def with_deviation(row):
    """A row's AP50, with its deviation if it is of several seeds."""
    deviation = row.get("ap50_deviation")
    return f"{row['ap50']:.1f}" + ("" if deviation is None else f" ± {deviation:.1f}")


def main():
    options = parser(__doc__)
    options.add_argument("--scenes", nargs="+", default=list(SCENES), choices=SCENES)
    options.add_argument("--tiers", nargs="+", default=["base", "best", "fast", "candidate"])
    options.add_argument("--seed", type=int, default=0)
    arguments = options.parse_args()
    print(f"| scene | seconds | keyframes | {' | '.join(arguments.tiers)} | `fast` is |")
    print("| --- " * (4 + len(arguments.tiers)) + "|")
    for scene in arguments.scenes:
        video, run = arguments.shared / "scenes" / scene / "adapt.mp4", arguments.runs / scene
        started = time.monotonic()
        choices = "--classes", SCENES[scene][0], "--seed", arguments.seed
        (status,) = sightloop("replay", video, "--run", run, *choices)["cameras"]
        cells = [scene, f"{time.monotonic() - started:.0f}", str(status["keyframes"])]
        for tier in arguments.tiers:
            score = scored(arguments, scene, run, tier)
            cells.append(f"{score['ap50']} ({score['ap']})" if "ap" in score else str(score["ap50"]))
        cells.append("the specialist" if status["history"][-1]["version_fast"] else "the base")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
