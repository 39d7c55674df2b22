"""Sharing one slow detector among the cameras' processes, with no frame growing old in a queue."""

from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

_WAITING_SECONDS = 1.5
"""A camera that hasn't asked again for this long has stopped waiting, or has died."""
_REST_FOR_EACH = 0.1
"""Of a look's time, for each camera that waits. Many new cameras need the cores for learning more than ever."""


class Turns:
    """One camera's side of it. The lock is the system's, so a death releases it. Times are the monotonic clock's."""

    def __init__(self, path: Path, position: int = 0, cameras: int = 1) -> None:
        """All who share the detector give the same `path`, and each its own `position`."""
        self.cameras, self._position = cameras, position
        self._lock = FileLock(path.with_suffix(".lock"), thread_local=False)
        with path.open("a+b") as file:
            file.truncate(3 * cameras * 8)
            board = np.asarray(np.memmap(file, np.float64, "r+", shape=(3, cameras)))
        self._asked_at, self._looked_at, self._rests_until = board

    def claim(self, now: float, is_urgent: bool) -> bool:
        """Ask again with each frame. A camera in which nothing moves isn't urgent, and comes after all that are."""
        own = self._position
        if is_urgent:
            self._asked_at[own] = now
        waiting = self._waiting(now)
        # Any of the longest-waiting third may go, or the detector would idle until one camera's next frame.
        ahead = waiting & (self._looked_at < self._looked_at[own]) if is_urgent else waiting
        if ahead.sum() > waiting.sum() // 3 or now < self._rests_until.max():
            return False
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        self._asked_at[own] = 0
        return True

    def finish(self, now: float, seconds: float, rest: float) -> None:
        """After a look of that many seconds, or 0 if it failed. The detector rests for that share of them, or more."""
        waiting = self._waiting(now)
        if seconds:
            self._looked_at[self._position] = now
        # A camera's frames go unanswered until its first look.
        if self._looked_at[waiting].all():
            self._rests_until[self._position] = now + min(seconds, 2) * (rest + _REST_FOR_EACH * waiting.sum())
        self._lock.release()

    def _waiting(self, now: float) -> np.ndarray:
        return (self._asked_at > 0) & (now - self._asked_at < _WAITING_SECONDS)
