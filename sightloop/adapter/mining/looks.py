"""Which looks of the base each keyframe of an episode gets, and what they find together."""

import contextlib
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from sightloop.adapter.mining.tracklets import SURE
from sightloop.core.boxes import areas, iou
from sightloop.core.types import Detections, Frame
from sightloop.models.bases.base import Base, CheaperLooks
from sightloop.models.bases.transforms import DIFFERENCE_WEIGHT, difference_from, further_looks_share, is_small
from sightloop.models.detector import Detector, DetectorTimeout, detect_all
from sightloop.models.fusion import DUPLICATE, fuse, match, reinforce, suppress
from sightloop.serving.agreement import SAME_OBJECT
from sightloop.serving.background import NOVEL, Foreground

WEAKEST = 0.15
"""The lowest score that the tracker follows."""
_SAMPLED = 4
"""One keyframe in so many is looked at first, to tell whether anything has arrived."""
_ALWAYS_CHECKED = 3
"""One keyframe in so many gets a second look however sure the quick one is, which exposes a statue or a post."""
_MOST_CHECKED = 0.4
"""The share of keyframes that may get a second look."""
_SMALLEST_BLOB = 0.001
"""As a share of the picture. A smaller one that no box explains is no reason for doubt."""
_SCOUTED = 0.3
"""The score from which a scout's box that the quick look lacks is a reason for doubt."""


@dataclass(frozen=True, eq=False)
class Looks:
    """What the base found in one keyframe."""

    fused: Detections
    checked: bool = True
    """False if it got no second look."""
    full: Detections | None = None
    """At the published size, if that was one of its looks."""
    plain: Detections | None = None
    """What it found without the difference from the background, if it was shown that too."""

    def is_only_in_difference(self, boxes: np.ndarray) -> np.ndarray:
        if self.plain is None:
            return np.zeros(len(boxes), bool)
        return iou(boxes, self.plain.above(WEAKEST).boxes).max(axis=1, initial=0) < SAME_OBJECT


def look_twice(base: Base, frames: Sequence[Frame], heartbeat: Callable[[], object]) -> list[Looks]:
    """At every frame, as published and with the second look."""
    streams = base.cheaper_looks.streams if base.cheaper_looks else 1
    published = detect_all(base.published, frames, heartbeat, streams)
    others = detect_all(base.second_look, frames, heartbeat, streams)
    return [Looks(fuse(full, other), full=full) for full, other in zip(published, others, strict=True)]


class SparingLooks:
    """A costly base's looks at one episode's keyframes, which are given by their positions among these."""

    def __init__(
        self,
        cheaper: CheaperLooks,
        scout: Detector | None,
        frames: Sequence[Frame],
        background: np.ndarray,
        heartbeat: Callable[[], object],
    ) -> None:
        self._cheaper, self._scout, self._heartbeat = cheaper, scout, heartbeat
        self._frames, self._background = frames, background
        self._foregrounds = [Foreground.of(frame.image, frame.size, background) for frame in frames]
        self._quick: dict[int, Detections] = {}
        self._difference: dict[int, Detections] = {}
        self._second: dict[int, Detections] = {}

    def take(self) -> dict[int, Looks]:
        """In order. If a sample shows that nothing has arrived, as when only rain or insects move, that is all."""
        everything = range(len(self._frames))
        positions = everything[min(1, everything[-1]) :: _SAMPLED]
        # This comes first, so that a new camera's two looks load side by side: its live base starts with the quick one.
        self._look_again(positions[:1])
        self._look_quickly(positions)
        if any(map(self._shows_arrival, positions)):
            positions = everything
            self._look_again(everything[min(1, everything[-1]) :: _ALWAYS_CHECKED])
            self._look_quickly(everything)
            self._look_again(_most_doubtful([self._doubt(position) for position in everything], self._second))
        return {position: self._together(position) for position in positions}

    def _look_quickly(self, positions: Sequence[int]) -> None:
        """At each frame, and at its difference from the background, where what is faint stands out."""
        new = [position for position in positions if position not in self._quick]
        frames = [self._frames[position] for position in new]
        differences = [difference_from(self._background, frame) for frame in frames]
        answers = detect_all(self._cheaper.quick, frames + differences, self._heartbeat, self._cheaper.streams)
        self._quick.update(zip(new, answers[: len(new)], strict=True))
        self._difference.update(zip(new, answers[len(new) :], strict=True))

    def _look_again(self, positions: Sequence[int]) -> None:
        new = [position for position in positions if position not in self._second]
        detector = self._cheaper.medium if is_small(self._frames[0]) else self._cheaper.full
        answers = detect_all(detector, [self._frames[at] for at in new], self._heartbeat, self._cheaper.streams)
        self._second.update(zip(new, answers, strict=True))

    def _together(self, position: int) -> Looks:
        frame, quick, second = self._frames[position], self._quick[position], self._second.get(position)
        plain = suppress(quick, DUPLICATE) if second is None else fuse(second, quick, further_looks_share(frame))
        full = None if is_small(frame) else second
        fused = reinforce(plain, self._difference[position], DIFFERENCE_WEIGHT)
        return Looks(fused, second is not None, full, plain)

    def _shows_arrival(self, position: int) -> bool:
        found = self._together(position).fused.above(WEAKEST)
        return bool((self._foregrounds[position].novelty(found.boxes) > NOVEL).any())

    def _doubt(self, position: int) -> int:
        """How many of its boxes are middling, plus the moving blobs and scout's boxes that no sure one explains."""
        if position in self._second:
            return 0
        found, foreground = self._quick[position], self._foregrounds[position]
        middling = (found.scores > WEAKEST) & (found.scores < SURE)
        unexplained = foreground.blobs(found.above(SURE).boxes)
        large = areas(unexplained) > _SMALLEST_BLOB * np.prod(foreground.size)
        scouted = self._scouted(self._frames[position])
        confirmed, _ = match(scouted, found.above(SURE), SAME_OBJECT)
        return int(middling.sum() + large.sum()) + len(scouted) - len(confirmed)

    def _scouted(self, frame: Frame) -> Detections:
        if self._scout:
            with contextlib.suppress(DetectorTimeout):
                return self._scout.detect(frame).above(_SCOUTED)
            self._scout = None
        return Detections.of()


def _most_doubtful(doubts: list[int], checked: Collection[int]) -> list[int]:
    """The positions of the further keyframes that are worth a second look."""
    by_doubt = np.argsort(np.negative(doubts), kind="stable").tolist()
    room = max(math.ceil(_MOST_CHECKED * len(doubts)) - len(checked), 0)
    return [position for position in by_doubt if doubts[position]][:room]
