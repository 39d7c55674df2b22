"""Held-out AP50 of one round with each ingredient taken out: of `best`, and of the specialist alone."""

import contextlib
from unittest import mock

import numpy as np

from benchmarks.loop import in_parallel, replay, scratch_run
from benchmarks.scene import SCENES, Scene, parser
from sightloop.adapter.mining import teacher
from sightloop.adapter.mining.label_rules import LabelRules
from sightloop.adapter.mining.tracklets import Tracklet
from sightloop.adapter.training import soft_labels
from sightloop.adapter.training.specialist import crops
from sightloop.core.tiers import Tier
from sightloop.models.specialist.detector import Specialist
from sightloop.serving import inference
from sightloop.storage.versions import ModelStore
from sightloop.stream.recording import Recording

_locate, _regions, _detect = Tracklet.locate, LabelRules.regions, Specialist.detect


def _only_sighted(self, time, looked, threshold):
    place = _locate(self, time, looked, threshold)
    return place if not looked or (place and place[2] >= threshold) else None


INGREDIENTS = {
    "nothing": (),
    "full looks where the quick one is unsure": [(teacher, "_doubt", lambda found, foreground: 0)],
    "boxes that only the tracker has": [(Tracklet, "locate", _only_sighted)],
    "smoothing along tracklets": [(Tracklet, "steadied", lambda self: self)],
    "ignored areas": [(LabelRules, "regions", lambda *a: tuple(r for r in _regions(*a) if r.label is not None))],
    "soft labels": [(soft_labels, "soft_label", lambda *given: 1.0)],
    "pasted objects": [(crops.CropSampler, "_paste", lambda self, crop, centre, scale: crop)],
    "the background input": [
        (crops.CropSampler, "_background", lambda self, position, image, centre, scale: image.copy()),
        (Specialist, "detect", lambda self, frame, background: _detect(self, frame)),
    ],
    "doubting boxes that the edge cuts": [(inference, "_doubt_cut_boxes", lambda found, frame: found)],
}
"""What to patch in order to take each out."""


def measure(arguments, name, ingredient):
    scene = Scene(arguments, name, threads=1)
    with scratch_run(scene.classes) as run, contextlib.ExitStack() as patches:
        for patch in INGREDIENTS[ingredient]:
            patches.enter_context(mock.patch.object(*patch))
        list(replay(run, Recording(scene.folder / "adapt.mp4"), scene.base("adapt"), only_last=True, effort=0.5))
        trained = ModelStore(run, run.cameras()[0]).versions()
        return [scene.score_tier(run, tier)["ap50"] if trained else 0 for tier in (Tier.BEST, Tier.CANDIDATE)]


def main():
    options = parser(__doc__)
    options.add_argument("--scenes", nargs="+", default=["highway", "campus-night"], choices=SCENES)
    arguments = options.parse_args()
    jobs = {f"{name} {out}": (measure, arguments, name, out) for out in INGREDIENTS for name in arguments.scenes}
    results = in_parallel(arguments.runs / "ablation", jobs)
    print(f"| without | {' | '.join(arguments.scenes)} | mean |\n" + "| --- " * (len(arguments.scenes) + 2) + "|")
    for out in INGREDIENTS:
        pairs = [results[f"{name} {out}"] for name in arguments.scenes]
        cells = [f"{best:.1f}, {alone:.1f}" for best, alone in (*pairs, np.mean(pairs, axis=0))]
        print(f"| {out} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
