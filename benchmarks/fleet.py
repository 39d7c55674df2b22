"""The same replay without Ray and on a cluster of two nodes on loopback, which share this machine's cores."""

import os
import tempfile
from pathlib import Path

from benchmarks.commands import sightloop
from benchmarks.scene import parser
from testbed.cluster import ON_LOOPBACK, ray_cluster


def main():
    options = parser(__doc__)
    options.add_argument("--scene", default="courtyard-thermal")
    arguments = options.parse_args()
    scene = arguments.shared / "scenes" / arguments.scene

    def replay(name, *more):
        with tempfile.TemporaryDirectory() as folder:
            result = sightloop("replay", scene / "adapt.mp4", "--run", Path(folder, "run"), *more)
            scored = sightloop(
                "eval",
                scene / "heldout.mp4",
                "--labels",
                scene / "heldout.json",
                "--run",
                Path(folder, "run"),
                "--tier",
                "fast",
            )
        print(f"| {name} | {result['seconds']:.0f} | {scored['ap50']} | {scored['ap']} |", flush=True)

    print("| replay | seconds | AP50 of `fast` | AP |\n| --- | --- | --- | --- |")
    replay("without Ray")
    os.environ.update(ON_LOOPBACK)
    with ray_cluster() as (address, _):
        replay("on Ray", "--ray", address)


if __name__ == "__main__":
    main()
