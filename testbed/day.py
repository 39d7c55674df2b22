"""A simulated day in a drive, as boxes and pictures: a parked car, passers-by, broken links, moths and dusk."""

from dataclasses import dataclass

import numpy as np

from sightloop.core.types import Detections, Frame
from sightloop.serving.inference import Prediction

SIZE, FPS = (160, 120), 4
CLASSES = ["person", "car"]
CAR = (60, 50, 100, 74)
_SHADE = np.random.default_rng(0).uniform(90, 160, (*SIZE[::-1], 1)).repeat(3, axis=2)
_SHADE[50:74, 60:100] = np.linspace(20, 250, 24)[:, None, None] * (1, 0.3, 0.3)
_CROSSING_SECONDS = 8


@dataclass(frozen=True)
class Walker:
    sets_off: float
    goes_right: bool
    colour: tuple[int, ...]

    def box(self, time):
        share = (time - self.sets_off) / _CROSSING_SECONDS
        left = 148 * (share if self.goes_right else 1 - share)
        return (left, 54, left + 12, 86) if 0 <= share <= 1 else None


def walkers(seconds, random):
    starts = np.cumsum(random.exponential(40, int(seconds / 20)))
    return [
        Walker(start, random.random() < 0.5, tuple(random.integers(0, 255, 3)))
        for start in starts[starts < seconds - 20]
    ]


def day(seconds, people, random, has_car=True):
    """Each frame with a fallible detector's prediction. The light falls to a third, and the car is then seldom found.

    The link breaks for 10 s every quarter of an hour, once nobody is in view.
    """
    segment, time, breaks_at = 0, 0.0, 900
    while (time := time + 1 / FPS) < seconds:
        passing = [(each, box) for each in people if (box := each.box(time))]
        if time > breaks_at and not any(each.box(time + 10) for each in people) and not passing:
            segment, time, breaks_at = segment + 1, time + 10, breaks_at + 900
            continue
        dusk = np.clip(4 * time / seconds - 2, 0, 1)
        image, rows = _SHADE.copy(), []
        for walker, (left, top, right, bottom) in passing:
            image[top:bottom, round(left) : round(right)] = walker.colour
            if random.random() > 0.15:
                rows.append(((left, top, right, bottom), random.uniform(0.35, 1), 0))
        is_hidden = any(CAR[0] < box[0] < CAR[2] for _, box in passing)
        if has_car and not is_hidden and random.random() > 0.05 + 0.94 * dusk:
            rows.append((CAR, random.uniform(0.45, 1), 1))
        if random.random() < 0.002:
            corner = random.uniform(0, 100, 2)
            rows.append(((*corner, *corner + 10), 0.9, 0))
        boxes, scores, classes = zip(*rows, strict=True) if rows else ((), (), ())
        found = Detections.of(np.add(boxes, random.normal(0, 0.6, np.shape(boxes))), scores, classes)
        yield Frame((image * (1 - dusk * 2 / 3)).astype(np.uint8), SIZE, 0, time, segment), Prediction(found, "base")
