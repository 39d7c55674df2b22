"""Sharing a slow base among the cameras' processes. The lock is the system's, so a death releases it."""

import random
from pathlib import Path

from filelock import FileLock, Timeout

_LONGEST_PAUSE = 2.0
_LONGEST_REST = 0.5
"""Even a lone camera rests between looks, which leaves that core to learning."""


class BaseLock:
    """One camera at a time has a frame looked at, so no frame grows old in a queue."""

    def __init__(self, lock: Path, cameras: int) -> None:
        """`cameras` is how many take turns with that lock."""
        self._lock = FileLock(lock, thread_local=False)
        self.cameras = cameras
        self._paused_until = 0.0

    def claim(self, now: float) -> bool:
        if now < self._paused_until:
            return False
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        return True

    def finish(self, now: float, seconds: float) -> None:
        """Call when a look has ended, with how long it took. The pause lets the other cameras in."""
        self._lock.release()
        for_others = random.uniform(0.5, 1.5) * min(seconds * (self.cameras - 1), _LONGEST_PAUSE)
        self._paused_until = now + max(for_others, min(seconds, _LONGEST_REST))
