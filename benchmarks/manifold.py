"""Htike and Hogg's table 1 on our scenes, through the real commands, with INRIA Person as the source."""

from dataclasses import replace

from benchmarks.commands import scored, sightloop, with_deviation
from benchmarks.scene import parser
from sightloop.adapter.training.manifold.generic import fit_default_svm, train_generic
from sightloop.adapter.training.stills import Stills
from sightloop.models.bases.sliding_window import to_checkpoint
from sightloop.storage.checkpoints import write_checkpoint

SCENES = ["courtyard-thermal", "campus-night", "campus-day"]


def write_overfitted(labels, path):
    """The generic detector from the same patches, with LIBLINEAR's default cost. The paper names none."""
    source = train_generic(Stills(labels, ["person"]), 0, float)
    layer = fit_default_svm(source.features, source.positive)
    write_checkpoint(path, to_checkpoint("hog", [replace(source.classifier, generic=layer)], ["person"]))


def main():
    options = parser(__doc__)
    options.add_argument("--scenes", nargs="+", default=SCENES, choices=SCENES)
    options.add_argument("--seeds", type=int, default=3)
    arguments = options.parse_args()
    labels, overfitted = arguments.shared / "stills" / "inria" / "train.json", arguments.runs / "overfitted.safetensors"
    arguments.runs.mkdir(parents=True, exist_ok=True)
    write_overfitted(labels, overfitted)
    method = "--method", "manifold", "--source", labels
    print("| scene | generic at C = 1 | generic | geodesic | published | extended | replay: `best` |")
    for scene in arguments.scenes:
        folder, run = arguments.shared / "scenes" / scene, arguments.runs / f"manifold-{scene}"
        clip, truth = folder / "heldout.mp4", ("--labels", folder / "heldout.json")
        rows = [sightloop("eval", clip, *truth, "--base", overfitted, "--tier", "base")]
        results = "--output", f"{run}-compared", "--seeds", arguments.seeds
        compared = sightloop("compare", folder / "adapt.mp4", "--heldout", clip, *truth, *method, *results)
        rows += compared["rows"]
        sightloop("replay", folder / "adapt.mp4", "--run", run, *method)
        rows.append(scored(arguments, scene, run, "best"))
        print(f"| {scene} | {' | '.join(map(with_deviation, rows))} |", flush=True)


if __name__ == "__main__":
    main()
