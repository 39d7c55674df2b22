"""Sharing a slow base among the cameras' processes. The locks are the system's, so a death releases them."""

import random
from pathlib import Path

from filelock import FileLock, Timeout

from sightloop.adapter.keyframes import BURST

_IDLE_SECONDS = 2.0
_LONGEST_PAUSE = 2.0


class Turns:
    """One camera at a time takes keyframes, for a burst, so that they come close enough together to track.

    One other at a time may have a frame looked at for serving. So no frame grows old in a queue.
    """

    def __init__(self, folder: Path, cameras: int) -> None:
        self._learning, self._serving = (FileLock(folder / name, thread_local=False) for name in ("learn", "serve"))
        self.cameras = cameras
        self._taken, self._used_at = 0, 0.0
        self._learn_from = self._serve_from = 0.0

    def claim_keyframe(self, now: float) -> bool:
        if not self._learning.is_locked and (now < self._learn_from or not _acquire(self._learning)):
            return False
        self._taken += 1
        return True

    def claim_look(self, now: float) -> bool:
        return self._learning.is_locked or (now >= self._serve_from and _acquire(self._serving))

    def finish(self, now: float, seconds: float, was_keyframe: bool) -> None:
        """Call when a look has ended, with how long it took. The pauses let the other cameras in."""
        pause = random.uniform(0.5, 1.5) * min(seconds * (self.cameras - 1), _LONGEST_PAUSE)
        if self._serving.is_locked:
            self._serving.release()
            self._serve_from = now + pause
        if was_keyframe:
            self._used_at = now
        if self._taken >= BURST:
            self._give_up(now + pause)

    def idle(self, now: float) -> None:
        """Call often while no look is under way."""
        if self._learning.is_locked and now - self._used_at > _IDLE_SECONDS:
            self._give_up(now)

    def _give_up(self, until: float) -> None:
        self._learning.release()
        self._taken, self._learn_from = 0, until


def _acquire(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True
