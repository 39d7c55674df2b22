"""A video's tracks in MOTChallenge's format."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sightloop.core.boxes import xywh
from sightloop.core.files import atomic_file
from sightloop.serving.results import Result

_WAITING_SECONDS = 30.0
_LONGEST_GAP = 2.0
"""Seconds. A track that is unseen for no longer has its boxes filled in, as when two people pass each other."""


@dataclass(frozen=True)
class _Moment:
    frame: int
    time: float
    boxes: dict[int, tuple[np.ndarray, float]]
    """By track, each with its score."""


class _TrackWriter:
    """Rows wait for a while, so that a track gets its boxes from before it had started, and those of its gaps."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._waiting = file, deque[_Moment]()
        self._class_ids: dict[int, int] = {}

    def add(self, result: Result, started: Mapping[int, int]) -> None:
        """`started` has the classes of the tracks that have. One that never does is left out."""
        self._class_ids |= started
        boxes = {each.track: (np.array(each.box), each.score) for each in result.detections if each.track}
        now = _Moment(result.frame, result.time, boxes)
        for track in boxes:
            self._fill_gap(track, now)
        self._waiting.append(now)
        self.flush(result.time - _WAITING_SECONDS)

    def flush(self, until: float = np.inf) -> None:
        while self._waiting and self._waiting[0].time < until:
            moment = self._waiting.popleft()
            for track, (box, score) in moment.boxes.items():
                if track in self._class_ids:
                    place, category = ",".join(f"{side:.1f}" for side in xywh(box)), self._class_ids[track] + 1
                    self._file.write(f"{moment.frame + 1},{track},{place},{score},-1,-1,{category}\n".encode())

    def _fill_gap(self, track: int, now: _Moment) -> None:
        gap: list[_Moment] = []
        for before in reversed(self._waiting):
            if now.time - before.time > _LONGEST_GAP:
                return
            if track in before.boxes:
                (start, _), (end, _) = before.boxes[track], now.boxes[track]
                for moment in gap:
                    share = (moment.frame - before.frame) / (now.frame - before.frame)
                    moment.boxes[track] = start + share * (end - start), 0
                return
            gap.append(before)


@contextmanager
def mot_tracks(path: Path) -> Iterator[Callable[[Result, Mapping[int, int]], None]]:
    with atomic_file(path) as file:
        writer = _TrackWriter(file)
        yield writer.add
        writer.flush()
