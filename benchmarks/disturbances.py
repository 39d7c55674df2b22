"""AP50 of the `fast` tier on a disturbed held-out clip. It uses the run that `benchmarks.commands` leaves."""

from collections import Counter
from dataclasses import replace

import cv2
import numpy as np

from benchmarks.scene import parser
from sightloop.config import Settings
from sightloop.core.precision import average_precision
from sightloop.core.tiers import Tier
from sightloop.evaluation.heldout import HeldOut
from sightloop.evaluation.labels import read_labels
from sightloop.serving.offline import OfflinePredictors


class Counting:
    """Counts which models answer."""

    def __init__(self, predictors):
        self._predictor, self.served = predictors.predictor_for(None), Counter()

    def detect(self, frame):
        prediction = self._predictor.predict(frame)
        self.served[prediction.model] += 1
        return prediction.found


def lit(gain):
    return lambda frames: [replace(frame, image=cv2.convertScaleAbs(frame.image, alpha=gain)) for frame in frames]


def greyed(frames):
    return [replace(f, image=cv2.merge([cv2.cvtColor(f.image, cv2.COLOR_RGB2GRAY)] * 3)) for f in frames]


def detect_knocked(detector, frames, pixels):
    """From the middle of the clip on. The boxes are moved back, so that the labels still hold."""
    for position, frame in enumerate(frames):
        shift = np.float32([pixels, pixels / 2]) * (position >= len(frames) // 2)
        image = cv2.warpAffine(frame.image, np.c_[np.eye(2), shift], frame.size, borderMode=cv2.BORDER_REPLICATE)
        found = detector.detect(replace(frame, image=image))
        yield replace(found, boxes=found.boxes - np.tile(shift, 2))


def detect_after_standing(detector, frames, seconds=300):
    """Every tenth frame is held for five minutes under fresh noise, and only the last answer on it counts."""
    noise, clock = np.random.default_rng(0).normal(0, 3, (7, *frames[0].image.shape)).astype(np.int16), 0.0
    for position, frame in enumerate(frames):
        for step in range(2 * seconds if position % 10 == 9 else 1):
            clock += 0.5
            image = cv2.add(frame.image, noise[step % len(noise)], dtype=cv2.CV_8U)
            found = detector.detect(replace(frame, image=image, time=clock))
        if position % 10 == 9:
            yield found


def main():
    options = parser(__doc__)
    options.add_argument("--scene", default="campus-day")
    arguments = options.parse_args()
    scene = arguments.shared / "scenes" / arguments.scene
    heldout = HeldOut(scene / "heldout.mp4", scene / "heldout.json", ["person"])
    frames, regions = list(heldout.frames()), read_labels(scene / "heldout.json", ["person"]).regions
    cases = {
        "none": (frames, lambda detector: map(detector.detect, frames)),
        "light halves": (frames, lambda detector: map(detector.detect, lit(0.5)(frames))),
        "light doubles": (frames, lambda detector: map(detector.detect, lit(2)(frames))),
        "picture turns grey": (frames, lambda detector: map(detector.detect, greyed(frames))),
        "knocked by 4 px": (frames, lambda detector: detect_knocked(detector, frames, 4)),
        "knocked by 15 px": (frames, lambda detector: detect_knocked(detector, frames, 15)),
        "none, every tenth frame": (frames[9::10], lambda detector: list(map(detector.detect, frames))[9::10]),
        "all stand for five minutes": (frames[9::10], lambda detector: detect_after_standing(detector, frames)),
    }
    print("| disturbance | AP50 | answered by the base |\n| --- | --- | --- |")
    for name, (scored, detect) in cases.items():
        detector = Counting(OfflinePredictors(arguments.runs / arguments.scene, Settings(), Tier.FAST, None))
        ap50 = average_precision([regions[frame.index] for frame in scored], list(detect(detector)), 1).ap50[0]
        print(f"| {name} | {ap50:.1f} | {detector.served['base'] / detector.served.total():.0%} |", flush=True)


if __name__ == "__main__":
    main()
