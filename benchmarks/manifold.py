"""Htike and Hogg's table 1 on our scenes, through the real commands, with INRIA Person as the source."""

from benchmarks.commands import scored, sightloop
from benchmarks.scene import parser

SCENES = ["courtyard-thermal", "campus-night", "campus-day"]


def main():
    options = parser(__doc__)
    options.add_argument("--scenes", nargs="+", default=SCENES, choices=SCENES)
    options.add_argument("--seeds", type=int, default=1)
    arguments = options.parse_args()
    method = "--method", "manifold", "--source", arguments.shared / "stills" / "inria" / "train.json"
    print("| scene | generic | geodesic | published | extended | replay: seconds, `candidate`, `best` |")
    for scene in arguments.scenes:
        folder, run = arguments.shared / "scenes" / scene, arguments.runs / f"manifold-{scene}"
        heldout = "--heldout", folder / "heldout.mp4", "--labels", folder / "heldout.json"
        results = "--output", f"{run}-compared", "--seeds", arguments.seeds
        cells = [row["ap50"] for row in sightloop("compare", folder / "adapt.mp4", *heldout, *method, *results)["rows"]]
        seconds = sightloop("replay", folder / "adapt.mp4", "--run", run, *method)["seconds"]
        tiers = (scored(arguments, scene, run, tier)["ap50"] for tier in ("candidate", "best"))
        print(
            "| {} | {:.1f} | {:.1f} | {:.1f} | {:.1f} | {:.0f}, {}, {} |".format(scene, *cells, seconds, *tiers),
            flush=True,
        )


if __name__ == "__main__":
    main()
