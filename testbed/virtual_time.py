"""Live cameras on a clock of their own, on which each look takes just as long as it is said to."""

import tempfile
from concurrent.futures import Future
from pathlib import Path

from sightloop.core.tiers import Tier
from sightloop.serving.pacer import Pacer
from sightloop.serving.predictor import Predictor
from sightloop.serving.scouting import Scout
from sightloop.serving.shared_detector import SharedDetector
from sightloop.serving.turns import Turns


class _Job(Future):
    def __init__(self, clock, due, work):
        super().__init__()
        self._clock, self.due, self.work = clock, due, work

    def exception(self, timeout=None):
        self._clock.advance_to(min(self.due, self._clock.now + (timeout or 0)))
        return super().exception(0)


class _Executor:
    def __init__(self, clock, seconds):
        self._clock, self._seconds = clock, seconds

    def submit(self, work, *arguments):
        self._clock.jobs.append(_Job(self._clock, self._clock.now + self._seconds, lambda: work(*arguments)))
        return self._clock.jobs[-1]


class Clock:
    def __init__(self):
        self.now, self.jobs = 1000.0, []

    def __call__(self):
        return self.now

    def advance_to(self, time):
        while due := [job for job in self.jobs if job.due <= time]:
            job = min(due, key=lambda each: each.due)
            self.jobs.remove(job)
            self.now = max(self.now, job.due)
            try:
                job.set_result(job.work())
            except Exception as error:
                job.set_exception(error)
        self.now = max(self.now, time)


def watch(videos, base, base_seconds, scout=None, scout_seconds=0.04, versions=(), tier=Tier.BEST, small_scout=None):
    """Each camera's predictions, of one class. A video is a list of frames, and all have the same times."""
    clock, cameras = Clock(), []
    with tempfile.TemporaryDirectory() as folder:

        def shared(name, seconds, position):
            return SharedDetector(_Executor(clock, seconds), Turns(Path(folder, name), position, len(videos)), clock)

        for position in range(len(videos)):
            pacer = Pacer(base, tier, shared("base", base_seconds, position), 1)
            if scout:
                pacer.stand_in.scout = Scout(small_scout or scout, scout, shared("scout", scout_seconds, position), 1)
            cameras.append((pacer, Predictor(base, tier, dict(versions), pacer=pacer), []))
        origin = clock.now - videos[0][0].time
        for frames in zip(*videos, strict=True):
            for frame, (pacer, predictor, predictions) in zip(frames, cameras, strict=True):
                clock.advance_to(origin + frame.time)
                pacer.age = clock.now - origin - frame.time
                predictions.append(predictor.predict(frame))
    return [predictions for *_, predictions in cameras]
