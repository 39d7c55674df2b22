"""Time `replay` as a user calls it, and score what `detect` then writes with the scenes' own scorer."""

import json
import subprocess
import sys

from benchmarks.scene import SCENES, parser


def json_of(*command):
    return json.loads(subprocess.run([sys.executable, *map(str, command)], check=True, stdout=subprocess.PIPE).stdout)


def sightloop(*arguments):
    return json_of("-m", "sightloop", *arguments, "--json")


def main():
    options = parser(__doc__)
    options.add_argument("--scenes", nargs="+", default=list(SCENES), choices=SCENES)
    arguments = options.parse_args()
    print("| scene | seconds | `best` | `fast` |\n| --- | --- | --- | --- |")
    for scene in arguments.scenes:
        folder, run, (name, every) = arguments.shared / "scenes" / scene, arguments.runs / scene, SCENES[scene]
        cells = [sightloop("replay", folder / "adapt.mp4", "--run", run, "--classes", name)["seconds"]]
        for tier in "best", "fast":
            output = arguments.runs / f"{scene}-{tier}.json"
            choice = "--run", run, "--tier", tier, "--every", every
            sightloop("detect", folder / "heldout.mp4", *choice, "--output", output)
            cells.append(json_of(arguments.shared / "tools" / "score.py", folder, output)["ap50"])
        print("| {} | {:.0f} | {:.1f} | {:.1f} |".format(scene, *cells), flush=True)


if __name__ == "__main__":
    main()
