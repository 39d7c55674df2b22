"""Hours of a simulated camera, learned from a stand-in for the base that misses three objects in ten."""

import functools
import itertools

import numpy as np

from benchmarks.loop import in_parallel, replay, scratch_run
from benchmarks.scene import parser
from sightloop.adapter import rounds
from sightloop.core.precision import average_precision
from sightloop.core.tiers import Tier
from sightloop.core.types import Frame
from sightloop.models.compute import Compute
from sightloop.stream.simulated import FPS, SimulatedCamera
from testbed.fakes import ap50, covers, fallible_base, load_predictor
from testbed.scenes import CLASSES, Arrivals, EmptyNight, Night, Only, dog, person

HOUR = 3600 * FPS
HELD_OUT = range(100 * HOUR, 100 * HOUR + 2000, 20)


class Undrawn(Frame):
    """Drawn only if it is looked at, which most frames of a long day are not."""

    def __init__(self, camera, index):
        self.__dict__.update(camera=camera, size=(384, 288), index=index, time=index / FPS)

    @functools.cached_property
    def image(self):
        return self.camera.frame(self.index).image


class Changing(SimulatedCamera):
    """Shows whatever camera `now` is."""

    def __init__(self, now):
        super().__init__(now.seed)
        self.now, self.index = now, 0
        self.plain = getattr(now, "plain", ())

    def figures(self, index):
        return self.now.figures(index)

    def light(self, index):
        return self.now.light(index)

    def film(self):
        while True:
            yield Undrawn(self, self.index)
            self.index += 5 * FPS if isinstance(self.now, EmptyNight) else 1


def serve(run, source, indices):
    """What `fast` finds after a restart."""
    predictor = load_predictor(run, run.camera(None), fallible_base(source), Tier.FAST, Compute(threads=1))
    return [predictor.predict(source.frame(index)).found for index in indices]


def share_covered(found, figure):
    return f"{np.mean([covers(each[each.classes == figure.class_id], figure.box()) for each in found]):.0%}"


def day_night_day():
    """Fifty half-length rounds: 20 by day, 15 by night and 15 by day, with a buffer that is soon full."""
    rounds._MOST_NEW = 96  # Rounds come more often than by default, which leaves each less that is new.
    day, night = SimulatedCamera(5), Night(5)
    camera, days = Changing(day), []
    with scratch_run(CLASSES[:1]) as run:
        learning = replay(run, camera.film(), fallible_base(camera), buffer_megabytes=60, effort=0.5)
        for number, _ in zip(range(1, 51), learning, strict=False):
            days.append(ap50(day, HELD_OUT, serve(run, day, HELD_OUT)))
            if number == 35:
                dawn = ap50(night, HELD_OUT, serve(run, night, HELD_OUT))
            camera.now = night if 20 <= number < 35 else day
        statue = share_covered(serve(run, day, HELD_OUT), day.statue)
    base = ap50(day, HELD_OUT, [fallible_base(day).published.detect(Undrawn(day, index)) for index in HELD_OUT])
    return {
        "Hours of video in 50 rounds": f"{camera.index / HOUR:.1f}",
        "AP50 of the stand-in for the base": f"{base:.1f}",
        "AP50 by day: at dusk, at dawn, and a round after dawn": "{:.1f}, {:.1f}, {:.1f}".format(days[19], *days[34:]),
        "AP50 by night, at dawn": f"{dawn:.1f}",
        "AP50 by day: at its peak, and after 50 rounds": f"{max(days):.1f}, {days[-1]:.1f}",
        "Frames in which the statue is reported": statue,
    }


def staying():
    """A car and a person arrive and stay for hours, while learning goes on. Then comes an empty night."""
    street, results = Arrivals(6), {}
    camera = Changing(street)
    with scratch_run(CLASSES) as run:
        learning = replay(run, camera.film(), fallible_base(camera))
        next(_ for _ in learning if camera.index > 4 * HOUR)
        found = serve(run, street, range(camera.index, camera.index + HOUR, 8))[-200:]
        indices = range(camera.index, camera.index + HOUR, 8)[-200:]
        precision = average_precision([street.regions(index) for index in indices], found, len(CLASSES))
        results[f"Found after standing for {camera.index / HOUR + 1:.0f} hours: car, person"] = ", ".join(
            share_covered(found, figure) for figure in street.stayers(HOUR)
        )
        results["Found: a car that was parked from the start"] = share_covered(found, street.parked)
        results["AP50 with both classes: person, car"] = "{:.1f}, {:.1f}".format(*precision.ap50)

        camera.now, dusk = EmptyNight(6), camera.index
        next(_ for _ in learning if camera.index > dusk + 6 * HOUR)
        morning = HELD_OUT[20]
        newcomers = Only(6, person(25, 85, shade=120.0), morning), Only(6, dog(150, 200), morning)
        results["Found after an empty night: a person in a new place, a new class"] = ", ".join(
            share_covered(serve(run, each, HELD_OUT)[20:], each.figure) for each in newcomers
        )
    return results


def main():
    arguments = parser(__doc__).parse_args()
    results = in_parallel(arguments.runs / "endurance", {work.__name__: (work,) for work in (day_night_day, staying)})
    print("| measure | result |\n| --- | --- |")
    for name, value in itertools.chain.from_iterable(each.items() for each in results.values()):
        print(f"| {name} | {value} |")


if __name__ == "__main__":
    main()
