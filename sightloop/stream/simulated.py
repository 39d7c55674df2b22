"""A simulated camera: a grainy yard at dusk, with faint walkers among posts and a statue that resemble them.

Any frame can be drawn from the seed and its index alone, so the video never repeats and has no end.
"""

import functools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from sightloop.core.boxes import areas, as_boxes, rescale
from sightloop.core.types import Frame, Region

SIZE = (384, 288)
FPS = 8
_ARRIVAL_FRAMES = 28
_LONGEST_WALK = 170
_FINE = 3
"""Figures are drawn this many times larger, then shrunk, for smooth edges."""


@dataclass(frozen=True, eq=False)
class Figure:
    feet: np.ndarray
    stature: float
    colours: np.ndarray
    """Legs, body and head."""
    swing: float = 0.0
    class_id: int = 0

    def strokes(self) -> list[tuple[np.ndarray, float, list[float]]]:
        """The two ends, thickness and colour of each line that it is drawn with."""
        tall = self.stature * (12 + 0.12 * self.feet[1])
        legs, body, head = self.colours.tolist()
        reach = 0.05 + 0.11 * abs(self.swing)
        lines = [
            *(([(0, 0.5), (side * reach, 0.05)], 0.1, legs) for side in (-1, 1)),
            *(([(side * 0.07, 0.77), (side * (0.1 + reach / 3), 0.48)], 0.07, body) for side in (-1, 1)),
            ([(0, 0.73), (0, 0.53)], 0.2, body),
            ([(0, 0.93), (0, 0.9)], 0.14, head),
        ]
        return [(self.feet + tall * np.array(ends) * (1, -1), width * tall, colour) for ends, width, colour in lines]

    def box(self) -> np.ndarray:
        extremes = np.concatenate([ends + side * width / 2 for ends, width, _ in self.strokes() for side in (-1, 1)])
        return np.concatenate([extremes.min(axis=0), extremes.max(axis=0)])

    def draw(self, canvas: np.ndarray) -> None:
        for ends, width, colour in self.strokes():
            start, end = np.round(ends * _FINE).astype(int).tolist()
            cv2.line(canvas, start, end, colour, round(width * _FINE))


@dataclass(frozen=True)
class _Walker:
    first: int
    frames: int
    start: np.ndarray
    end: np.ndarray
    stature: float
    colours: np.ndarray

    def at(self, clock: int) -> Figure:
        feet = self.start + (self.end - self.start) * (clock - self.first) / self.frames
        return Figure(feet, self.stature, self.colours, np.sin((clock - self.first) * 0.8))


class SimulatedCamera:
    """Override `figures` or `light` to script other events."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        random = np.random.default_rng([seed, 0])
        self._yard = _draw_yard(random)
        self.statue = Figure(np.array([random.uniform(60, SIZE[0] - 60), 112]), 1.2, np.full((3, 3), 135.0), 0.3)
        plinth = (self.statue.feet * _FINE).astype(int)
        cv2.rectangle(self._yard, (plinth - [24, 0]).tolist(), (plinth + 24).tolist(), (120, 120, 115), -1)
        self.statue.draw(self._yard)

    def __str__(self) -> str:
        return f"simulated camera {self.seed}"

    def figures(self, index: int) -> list[Figure]:
        clock = index + _LONGEST_WALK
        walkers = (_walker(self.seed, slot) for slot in range(index // _ARRIVAL_FRAMES, clock // _ARRIVAL_FRAMES + 1))
        return [walker.at(clock) for walker in walkers if 0 <= clock - walker.first <= walker.frames]

    def light(self, index: int) -> float:
        return 1 + 0.05 * math.sin(index / 150)

    def frame(self, index: int) -> Frame:
        canvas = self._yard.copy()
        for figure in sorted(self.figures(index), key=lambda figure: figure.feet[1]):
            figure.draw(canvas)
        image = cv2.GaussianBlur(cv2.resize(canvas, SIZE, interpolation=cv2.INTER_AREA), (0, 0), 0.7)
        noise = np.random.default_rng([self.seed, 2, index]).normal(0, 17, (SIZE[1], SIZE[0])).astype(np.float32)
        image = cv2.addWeighted(image, self.light(index), cv2.merge([noise] * 3), 1, 0, dtype=cv2.CV_8U)
        cv2.putText(image, "SIMULATED", (4, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.35, (200, 200, 200))
        return Frame(image, SIZE, index, index / FPS)

    def regions(self, index: int) -> list[Region]:
        """Exact labels. A walker who is partly out of the picture is an area to ignore."""
        figures = self.figures(index)
        whole = as_boxes(figure.box() for figure in figures)
        boxes = rescale(whole, SIZE, SIZE)
        return [
            Region(tuple(box), figure.class_id, 1.0 if visible > 0.9 else None)
            for figure, box, visible in zip(figures, boxes.tolist(), areas(boxes) / areas(whole), strict=True)
            if visible > 0
        ]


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
    for _ in range(16):
        x, y = int(random.integers(width)), int(random.integers(horizon, height))
        cv2.line(yard, (x, y), (x, y - y // 12), [random.uniform(25, 50)] * 3, 4 * _FINE)
    return yard
