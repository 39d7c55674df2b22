"""Running a look of a slow detector off the frame's path, when it is this camera's turn, and timing it."""

import time
from collections.abc import Callable
from concurrent.futures import Executor, Future

import numpy as np

from sightloop.models.detector import DetectorTimeout
from sightloop.serving.turns import Turns

Clock = Callable[[], float]
SMOOTHING = 0.2
"""The weight of the newest timing in a running mean."""
_RETRY_SECONDS = 0.25


class Timing:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.seconds = np.inf
        self._noted_at = -np.inf

    def note(self, seconds: float) -> None:
        """A first look may include compiling, so it is timed again, and one that is far quicker is believed at once."""
        before, self._noted_at = self.seconds, self._clock()
        self.seconds = seconds if seconds < before / 2 else before + SMOOTHING * (seconds - before)
        if np.inf in (before, seconds):
            self.seconds, self._noted_at = seconds, -np.inf

    def is_due(self, share: float) -> bool:
        """Whether to time it again, if that may take this share of the time."""
        return self._clock() - self._noted_at >= self.seconds / share


class SharedDetector:
    def __init__(self, executor: Executor, turns: Turns, clock: Clock = time.monotonic) -> None:
        self.executor, self.turns, self.clock = executor, turns, clock
        self.timing = Timing(clock)
        """Of a look of cost 1."""
        self.is_looking = False
        self.is_answering = True
        """False if its latest look timed out."""
        self._retry_at = -np.inf

    def start[T](
        self, look: Callable[[], T], is_urgent: bool, rest: float, note: Callable[[float], None] = lambda _: None
    ) -> Future[T | None] | None:
        """None if it isn't this camera's turn. The result is None if the detector didn't answer.

        `rest` is the share of the look's time for which the detector then stays idle. `note` gets its seconds.
        """
        if self.is_looking or self.clock() < self._retry_at or not self.turns.claim(self.clock(), is_urgent):
            return None
        self.is_looking = True
        return self.executor.submit(self._look, look, self.clock(), rest, note)

    def _look[T](self, look: Callable[[], T], started: float, rest: float, note: Callable[[float], None]) -> T | None:
        seconds = 0.0
        try:
            result = look()
            seconds = self.clock() - started
            note(seconds)
            self.is_answering = True
            return result
        except DetectorTimeout:
            self.is_answering, self._retry_at = False, self.clock() + _RETRY_SECONDS
            return None
        finally:
            self.turns.finish(self.clock(), seconds, rest)
            self.is_looking = False
