"""A scene replayed in this process, with the base's answers kept on disk so that each frame costs them once."""

import argparse
import functools
import os
import runpy
from pathlib import Path

from sightloop.config import DEFAULT_BASE
from sightloop.core.boxes import xywh
from sightloop.models.bases.base import load_base
from sightloop.models.bases.cache import by_content, with_disk_cache
from sightloop.models.compute import Compute
from sightloop.stream.recording import Recording
from testbed.fakes import load_predictor

SCENES = {
    "courtyard-thermal": ("person", 3),
    "highway": ("vehicle", 2),
    "mall": ("person", 5),
    "campus-night": ("person", 3),
    "campus-day": ("person", 3),
    "street": ("person", 4),
    "entrance": ("person", 3),
}
"""Each scene's class, and the spacing of its labelled frames."""


def parser(description):
    options = argparse.ArgumentParser(description=description)
    default = os.environ.get("SIGHTLOOP_SHARED", "../shared")
    options.add_argument("--shared", type=Path, default=Path(default), help="holds scenes/ and tools/score.py")
    options.add_argument("--runs", type=Path, default=Path("runs/benchmarks"), help="empty it to measure afresh")
    return options


class Scene:
    def __init__(self, arguments, name, threads=0):
        self.name, self.classes, self.compute = name, [SCENES[name][0]], Compute(threads=threads)
        self.folder, self._kept = arguments.shared / "scenes" / name, arguments.runs / "base" / name
        self._score = runpy.run_path(str(arguments.shared / "tools" / "score.py"))["score"]

    def base(self, clip):
        return with_disk_cache(self._kept / clip, load_base(DEFAULT_BASE, self.classes, self.compute), by_content)

    @functools.cached_property
    def heldout(self):
        return [frame for frame in Recording(self.folder / "heldout.mp4") if frame.index % SCENES[self.name][1] == 0]

    def score(self, detections):
        """By the scenes' own scorer, of what `detect` would write for each held-out frame."""
        results = [
            {"image_id": frame.index, "bbox": box, "score": score}
            for frame, found in zip(self.heldout, (each.above(0.01) for each in detections), strict=True)
            for box, score in zip(xywh(found.boxes).tolist(), found.scores.tolist(), strict=True)
        ]
        return {"ap": None, **self._score(self.folder, results)}

    def score_tier(self, run, tier):
        """Of the answers that `detect` would give on the held-out clip."""
        predictor = load_predictor(run, run.camera(None), self.base("heldout"), tier, self.compute)
        return self.score([predictor.predict(frame).found for frame in self.heldout])
