"""Simulated cameras on which particular things happen."""

from dataclasses import dataclass

import numpy as np

from sightloop.stream.simulated import SIZE, Figure, SimulatedCamera

CLASSES = ("person", "car", "dog")
DARK = np.full((3, 3), 35.0)


@dataclass(frozen=True, eq=False)
class Car(Figure):
    class_id: int = 1

    def strokes(self):
        long = self.stature * (12 + 0.12 * self.feet[1])
        wheels, body, roof = self.colours.tolist()
        lines = [
            ([(-0.5, 0.28), (0.5, 0.28)], 0.32, body),
            ([(-0.2, 0.5), (0.2, 0.5)], 0.26, roof),
            *(([(x, 0.1), (x, 0.1)], 0.2, wheels) for x in (-0.35, 0.35)),
        ]
        return [(self.feet + long * np.array(ends) * (1, -1), width * long, colour) for ends, width, colour in lines]


def car(x, y, shade=140.0):
    return Car(np.array([x, y], float), 1.0, np.array([[20.0] * 3, [shade, shade * 0.8, shade * 0.7], [40.0] * 3]))


def dog(x, y):
    return Car(np.array([x, y], float), 0.45, DARK, class_id=2)


def person(x, y, shade=35.0):
    return Figure(np.array([x, y], float), 1.0, np.full((3, 3), shade), 0.5)


class Street(SimulatedCamera):
    """Walkers, passing cars, and a car that was parked before the camera was switched on."""

    parked = car(330, 118, 150)
    plain = (parked.box(),)

    def figures(self, index):
        lap, step = divmod(index, 70)
        random = np.random.default_rng([self.seed, 3, lap])
        passing = car(-40 + step * (SIZE[0] + 80) / 70, random.uniform(150, 280), random.uniform(110, 170))
        return [*super().figures(index), passing, self.parked]


class Arrivals(Street):
    """From frame `start`, a car and a person come in, and never leave."""

    start = 2000

    def stayers(self, index):
        travelled = 2.0 * (index - self.start)
        return [car(min(travelled - 30, 70), 270), person(min(travelled - 10, 180), 215)] if travelled > 0 else []

    def figures(self, index):
        return [*super().figures(index), *self.stayers(index)]


class Deserted(SimulatedCamera):
    def figures(self, index):
        return []


class Night(SimulatedCamera):
    def light(self, index):
        return 0.6


class EmptyNight(Night, Deserted):
    pass


class Only(SimulatedCamera):
    """The yard with nothing in it but `figure`, from frame `start`."""

    def __init__(self, seed, figure, start=0):
        super().__init__(seed)
        self.figure, self.start = figure, start

    def figures(self, index):
        return [self.figure] * (index >= self.start)
