"""Table 4 of RoyChowdhury et al. on other data: a small Faster R-CNN from the labelled stills, adapted to one scene."""

from pathlib import Path

from benchmarks import small_rcnn
from benchmarks.commands import sightloop, with_deviation
from benchmarks.scene import SCENES, parser

PAPER = {
    "base": "15.21",
    "det": "26.16 ± 0.24",
    "track": "26.28 ± 0.35",
    "hp": "27.11 ± 0.54",
    "smooth-0.3": "28.59 ± 0.67",
    "smooth-0.5": "28.38 ± 0.62",
    "smooth-0.7": "28.47 ± 0.41",
    "score-remap": "28.02 ± 0.32",
    "hp-cons": "28.43 ± 0.51",
    "da-im": "23.65 ± 0.57",
    "da-im-roi": "23.69 ± 0.93",
    "hp-auto": "27.11",
    "mined": "-",
}
CONFIG = Path(__file__).with_name("paper.yaml")
REPEATED = ("det", "hp", "hp-cons")


def paper_parser(description):
    options = parser(description)
    options.add_argument("--scene", default="campus-night", choices=SCENES)
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--effort", type=float, default=0.15)
    options.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "sightloop-benchmarks")
    return options


def main():
    arguments = paper_parser(__doc__).parse_args()
    scene, stills = arguments.shared / "scenes" / arguments.scene, arguments.shared / "stills"
    model = small_rcnn.provide(stills, arguments.cache)
    command = "compare", scene / "adapt.mp4", "--heldout", scene / "heldout.mp4", "--labels", scene / "heldout.json"
    command += "--config", CONFIG, "--base", model, "--effort", arguments.effort
    command += "--source", stills / "inria" / "train.json", "--output", arguments.runs / f"paper-{arguments.scene}"
    rows = {}
    for schemes, seeds in (REPEATED, arguments.seeds), ([name for name in list(PAPER)[1:] if name not in REPEATED], 1):
        for row in sightloop(*command, "--schemes", ",".join(schemes), "--seeds", seeds)["rows"]:
            rows[row["name"].split()[-1]] = row
    print("| scheme | AP50 here | times the base's | the paper's, on BDD |\n| --- | --- | --- | --- |")
    for name, theirs in PAPER.items():
        row = rows[name]
        print(f"| {name} | {with_deviation(row)} | {row['ap50'] / rows['base']['ap50']:.2f} | {theirs} |")


if __name__ == "__main__":
    main()
