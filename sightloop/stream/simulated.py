"""A simulated camera: a yard at dusk with small, faint walkers, and a statue that looks like one of them.

Any frame can be drawn from the seed and its index alone, so the video never repeats and has no end.
"""

import functools
from dataclasses import dataclass

import cv2
import numpy as np

from sightloop.boxes import areas, as_boxes, rescale
from sightloop.types import Detections, Frame

SIZE = (384, 288)
FPS = 8
_ARRIVAL_FRAMES = 28
_LONGEST_WALK = 170
_FINE = 3
"""Figures are drawn this many times larger, then shrunk, for smooth edges."""


@dataclass(frozen=True)
class _Walker:
    first: int
    frames: int
    start: np.ndarray
    end: np.ndarray
    stature: float
    colours: np.ndarray
    """Legs, body and head."""


class SimulatedCamera:
    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self._yard = _draw_yard(np.random.default_rng([seed, 0]))

    def __str__(self) -> str:
        return f"simulated camera {self.seed}"

    def frame(self, index: int) -> Frame:
        return self.draw(index)[0]

    def draw(self, index: int) -> tuple[Frame, Detections]:
        """A frame and its exact labels. A walker who is partly out of the picture has a score below 1."""
        canvas = self._yard.copy()
        clock = index + _LONGEST_WALK
        slots = range(index // _ARRIVAL_FRAMES, clock // _ARRIVAL_FRAMES + 1)
        places = [
            (walker.start + (walker.end - walker.start) * (clock - walker.first) / walker.frames, walker)
            for walker in (_walker(self.seed, slot) for slot in slots)
            if 0 <= clock - walker.first <= walker.frames
        ]
        whole = as_boxes(
            _draw_figure(canvas, feet, walker.stature, walker.colours, np.sin((clock - walker.first) * 0.8))
            for feet, walker in sorted(places, key=lambda place: place[0][1])
        )
        boxes = rescale(whole, SIZE, SIZE)
        truth = Detections.of(boxes, areas(boxes) / areas(whole), np.zeros(len(boxes)))

        image = cv2.GaussianBlur(cv2.resize(canvas, SIZE, interpolation=cv2.INTER_AREA), (0, 0), 0.9)
        noise = np.random.default_rng([self.seed, 2, index]).standard_normal((SIZE[1], SIZE[0], 1), np.float32)
        light = np.float32(1 + 0.05 * np.sin(index / 150))
        image = np.clip(image * light + 4 * noise, 0, 255).astype(np.uint8)
        cv2.putText(image, "SIMULATED", (4, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.35, (200, 200, 200))
        return Frame(image, SIZE, index, index / FPS), truth.above(0.01)


@functools.lru_cache(maxsize=64)
def _walker(seed: int, slot: int) -> _Walker:
    random = np.random.default_rng([seed, 1, slot])
    left, right = np.array([-15, random.uniform(125, 280)]), np.array([SIZE[0] + 15, random.uniform(125, 280)])
    start, end = (left, right) if random.random() < 0.5 else (right, left)
    shade = random.uniform(25, 50) if random.random() < 0.6 else random.uniform(105, 130)
    colours = shade + random.uniform(-14, 14, (3, 3))
    first = slot * _ARRIVAL_FRAMES + int(random.integers(_ARRIVAL_FRAMES))
    frames = int(random.integers(100, _LONGEST_WALK - _ARRIVAL_FRAMES))
    return _Walker(first, frames, start, end, random.uniform(0.9, 1.1), colours)


def _draw_yard(random: np.random.Generator) -> np.ndarray:
    width, height = SIZE[0] * _FINE, SIZE[1] * _FINE
    ground = sum(cv2.resize(random.normal(0, 4, (cells, cells)), (width, height)) for cells in (6, 24, 96))
    yard = np.clip(np.dstack([ground] * 3) + np.array([74, 78, 82]), 0, 255).astype(np.uint8)
    horizon = 90 * _FINE
    for left in range(0, width, 64 * _FINE):
        wall = random.uniform(35, 95) + random.uniform(-8, 8, 3)
        cv2.rectangle(yard, (left, 0), (left + 64 * _FINE, horizon), wall.tolist(), -1)
        for x, y in np.ndindex(3, 3):
            corner = np.array([left + (8 + 18 * x) * _FINE, (18 + 22 * y) * _FINE])
            pane = (170, 150, 95) if random.random() < 0.3 else (25, 28, 34)
            cv2.rectangle(yard, corner.tolist(), (corner + 10 * _FINE).tolist(), pane, -1)
    for x in range(-width, 2 * width, 70 * _FINE):
        cv2.line(yard, (width // 2 + (x - width // 2) // 2, horizon), (x, height), (100, 102, 100), _FINE)
    for _ in range(7):
        x, y = int(random.integers(width)), int(random.integers(horizon, height))
        cv2.line(yard, (x, y), (x, y - y // 12), [random.uniform(25, 50)] * 3, 4 * _FINE)
    feet = np.array([random.uniform(60, SIZE[0] - 60), 112])
    plinth = (feet * _FINE).astype(int)
    cv2.rectangle(yard, (plinth - [24, 0]).tolist(), (plinth + 24).tolist(), (120, 120, 115), -1)
    _draw_figure(yard, feet, 1.2, np.full((3, 3), 135.0), 0.3)
    return yard


def _draw_figure(canvas: np.ndarray, feet: np.ndarray, stature: float, colours: np.ndarray, swing: float) -> np.ndarray:
    """Returns the box around what was drawn."""
    tall = stature * (10 + 0.11 * feet[1])
    legs, body, head = colours.tolist()
    reach = 0.05 + 0.11 * abs(swing)
    strokes = [
        *(((0, 0.5), (side * reach, 0.05), 0.1, legs) for side in (-1, 1)),
        *(((side * 0.07, 0.77), (side * (0.1 + reach / 3), 0.48), 0.07, body) for side in (-1, 1)),
        ((0, 0.73), (0, 0.53), 0.2, body),
        ((0, 0.93), (0, 0.9), 0.14, head),
    ]
    extremes = []
    for first, second, thickness, colour in strokes:
        ends = feet + tall * np.array([first, second]) * (1, -1)
        start, end = np.round(ends * _FINE).astype(int).tolist()
        cv2.line(canvas, start, end, colour, round(thickness * tall * _FINE))
        extremes += [*(ends - thickness * tall / 2), *(ends + thickness * tall / 2)]
    return np.concatenate([np.min(extremes, axis=0), np.max(extremes, axis=0)])
