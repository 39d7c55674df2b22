"""Where a camera's picture moves, and how unusual that is, from small copies of its frames."""

import cv2
import numpy as np

from sightloop.core.pictures import resize, size_of
from sightloop.core.types import Frame
from sightloop.serving import view
from sightloop.serving.background import Foreground

_GRID = (16, 12)
_FEWEST_PIXELS = 4
"""That must change in a cell for it to have moved."""
_HALF_LIFE_SECONDS = 600.0
"""Of the memory of where movement has been recorded."""
_CALM_SECONDS, _RESTLESS_SECONDS = 3.0, 8.0
"""A cell is restless once it has gone the second of these without a pause as long as the first."""
_MOST_RESTLESS = 0.15
"""A larger share of the picture that never rests is traffic or a crowd, and not a clock or a bush."""
_SAME_PLACE = 0.75
"""The overlap of two frames' foregrounds above which the objects have hardly moved."""


class MotionDetector:
    """The picture is divided into cells. Masks of cells are (rows, columns) booleans."""

    def __init__(self) -> None:
        self._glimpse: np.ndarray | None = None
        self._times_recorded = np.zeros(_GRID[::-1])
        self._in_episode = np.zeros(_GRID[::-1], bool)
        self._in_last_episode = np.zeros(_GRID[::-1], bool)
        self._seconds_calm = np.zeros(_GRID[::-1])
        self._seconds_busy = np.zeros(_GRID[::-1])

    def detect(self, frame: Frame) -> np.ndarray:
        """The cells that have changed since the last frame that it was given, by more than noise explains."""
        glimpse = view.glimpse(frame)
        before, self._glimpse = self._glimpse, glimpse
        if before is None or before.shape != glimpse.shape:
            return np.zeros(_GRID[::-1], bool)
        difference = cv2.cvtColor(cv2.absdiff(glimpse, before), cv2.COLOR_RGB2GRAY)
        noise = float(np.median(difference[::4, ::4]))
        changed = (difference > max(6 * noise, 10)).astype(np.float32)
        pixels = cv2.resize(changed, _GRID, interpolation=cv2.INTER_AREA) * changed.size / self._in_episode.size
        moving = pixels >= _FEWEST_PIXELS
        self._seconds_calm[moving] = 0
        return moving

    def without_restless(self, cells: np.ndarray) -> np.ndarray:
        """Leaves out small areas that never stop moving, and the cells next to them."""
        restless = self._seconds_busy >= _RESTLESS_SECONDS
        if restless.mean() > _MOST_RESTLESS:
            return cells
        return cells & ~cv2.dilate(restless.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)

    def has_moved_far(self, frame: Frame, background: np.ndarray) -> bool:
        """Whether the objects have gone a good part of their own size since the last frame given to `detect`."""
        if self._glimpse is None:
            return True
        background = resize(background, size_of(self._glimpse))
        now = Foreground.of(view.glimpse(frame), frame.size, background).mask
        before = Foreground.of(self._glimpse, frame.size, background).mask
        return bool(np.count_nonzero(now & before) < _SAME_PLACE * np.count_nonzero(now | before))

    def is_unusual(self, cells: np.ndarray) -> bool:
        """Whether a quarter of these cells have had no movement recorded lately.

        The last episode doesn't count, so that a newcomer is followed into the next.
        """
        earlier = self._times_recorded - self._in_last_episode
        return bool((earlier[cells] < 0.5).mean() >= 0.25)

    def note_recorded(self, cells: np.ndarray) -> None:
        self._in_episode |= cells

    def end_episode(self) -> float:
        """The usefulness of what was recorded since the last call."""
        usefulness = float((1 / (1 + self._times_recorded[self._in_episode])).sum())
        self._times_recorded += self._in_episode
        if usefulness:
            self._in_last_episode = self._in_episode
        self._in_episode = np.zeros_like(self._in_episode)
        return usefulness

    def advance(self, seconds: float) -> None:
        """Call with the time since the frame before."""
        self._seconds_calm += seconds
        self._seconds_busy = np.where(self._seconds_calm > _CALM_SECONDS, 0, self._seconds_busy + seconds)
        self._times_recorded *= 0.5 ** (seconds / _HALF_LIFE_SECONDS)
