"""Time `replay` as a user calls it, and score what `detect` then writes with the scenes' own scorer."""

import json
import subprocess
import sys

from benchmarks.scene import SCENES, parser


def json_of(*command):
    return json.loads(subprocess.run([sys.executable, *map(str, command)], check=True, stdout=subprocess.PIPE).stdout)


def sightloop(*arguments):
    return json_of("-m", "sightloop", *arguments, "--json")


def scored(arguments, scene, run, tier):
    folder, output = arguments.shared / "scenes" / scene, f"{run}-{tier}.json"
    choice = "--run", run, "--tier", tier, "--every", SCENES[scene][1]
    sightloop("detect", folder / "heldout.mp4", *choice, "--output", output)
    return json_of(arguments.shared / "tools" / "score.py", folder, output)["ap50"]


def main():
    options = parser(__doc__)
    options.add_argument("--scenes", nargs="+", default=list(SCENES), choices=SCENES)
    arguments = options.parse_args()
    print("| scene | seconds | `best` | `fast` |\n| --- | --- | --- | --- |")
    for scene in arguments.scenes:
        video, run = arguments.shared / "scenes" / scene / "adapt.mp4", arguments.runs / scene
        cells = [sightloop("replay", video, "--run", run, "--classes", SCENES[scene][0])["seconds"]]
        cells += [scored(arguments, scene, run, tier) for tier in ("best", "fast")]
        print("| {} | {:.0f} | {:.1f} | {:.1f} |".format(scene, *cells), flush=True)


if __name__ == "__main__":
    main()
