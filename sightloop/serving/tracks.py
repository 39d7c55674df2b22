"""Numbering the objects that are reported, and saying when each comes and goes."""

from collections import Counter
from dataclasses import dataclass

from sightloop.core.types import Detections, Frame
from sightloop.serving.tracker import Tracker

_PATIENCE = 10
"""Frames for which a track may go unseen before it ends."""
CONFIRMED = 3
"""Sightings before a track is announced, so that a flicker raises no event."""


@dataclass(frozen=True)
class Change:
    started: bool
    track: int
    class_id: int


class Tracks:
    def __init__(self, first: int = 1) -> None:
        self._tracker, self._first = Tracker(_PATIENCE), first
        self._stream: object = None
        self._sightings: Counter[tuple[int, int]] = Counter()

    def update(self, frame: Frame, found: Detections) -> tuple[list[int], list[Change]]:
        """Each detection's track, and what has started or ended."""
        changes = self.end() if (frame.segment, frame.size) != self._stream else []
        self._stream = frame.segment, frame.size
        ids = (self._tracker.update(found, frame.time) + self._first).tolist()
        for key in zip(ids, found.classes.tolist(), strict=True):
            self._sightings[key] += 1
            if self._sightings[key] == CONFIRMED:
                changes.append(Change(True, *key))
        return ids, changes + self._ended()

    def end(self) -> list[Change]:
        self._tracker.reset()
        return self._ended()

    def _ended(self) -> list[Change]:
        alive = {id + self._first for id in self._tracker.alive}
        gone = [key for key in self._sightings if key[0] not in alive]
        return [Change(False, *key) for key in gone if self._sightings.pop(key) >= CONFIRMED]
