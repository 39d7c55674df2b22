"""AP50 on labelled stills, before and after a run's fine-tuning: of the adapted classes, and of all the others."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.scene import parser
from sightloop.adapter.training.stills import Stills, on_canvas
from sightloop.core.precision import average_precision
from sightloop.models.bases.base import load_finetuned, open_base
from sightloop.models.compute import CPU
from sightloop.storage.run import Run
from sightloop.storage.versions import ModelStore


def measure(checkpoint, labels):
    settings = checkpoint.settings
    base = open_base(settings["base"])
    names = [each["name"] for each in json.loads(labels.read_bytes())["categories"] if each["name"] in base.labels]
    stills, adapted = Stills(labels, names), np.isin(names, settings["classes"])
    detectors = {
        "the base": base.detector(names, settings["zoom"], CPU),
        "fine-tuned": load_finetuned(replace(checkpoint, settings={**settings, "classes": names})),
    }
    print("| model | adapted classes | other classes |\n| --- | --- | --- |")
    for name, detector in detectors.items():
        found = [detector.detect(on_canvas(stills.frame(at))) for at in range(len(stills))]
        ap50 = average_precision(list(map(stills.regions, range(len(stills)))), found, len(names)).ap50
        print(f"| {name} | {np.nanmean(ap50[adapted]):.1f} | {np.nanmean(ap50[~adapted]):.1f} |", flush=True)


def main():
    options = parser(__doc__)
    options.add_argument("run", type=Path)
    arguments = options.parse_args()
    with Run(arguments.run) as run:
        checkpoint = ModelStore(run, run.cameras()[0]).latest_of_each()["finetune"]
    measure(checkpoint, arguments.shared / "stills" / "coco" / "val.json")


if __name__ == "__main__":
    main()
