"""Turning an episode into labelled examples, with as few of the base's looks as will do."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from sightloop.adapter.background import KEPT_OUT, Background, Foreground
from sightloop.adapter.buffer import Batch, Example
from sightloop.adapter.hard_positives import HardPositives
from sightloop.adapter.regions import Rules
from sightloop.adapter.tracker import Tracker
from sightloop.adapter.tracklets import SURE, Sighting, Tracklet
from sightloop.boxes import areas
from sightloop.core.episode import Episode
from sightloop.models.base import Base
from sightloop.models.detector import Detector
from sightloop.models.fusion import DUPLICATE, fuse, suppress
from sightloop.pictures import compress, decompress, resize, size_of
from sightloop.types import Detections, Frame

_WEAKEST = 0.15
"""The lowest score that the tracker follows."""
_ALWAYS_CHECKED = 3
"""One keyframe in so many gets the full look however sure the quick one is, so that the gate has a fair sample."""
_MOST_CHECKED = 0.5
"""The share of keyframes that may get the full look."""
_TRUSTED_OBSERVATIONS = 16
"""What the background is worth at the start of an episode, which may be long after the one before."""
_SMALLEST_BLOB = 0.001
"""As a share of the picture. A smaller one that no box explains is no reason for doubt."""


@dataclass(frozen=True, eq=False)
class _Looks:
    """What the base found in one keyframe."""

    fused: Detections
    full: Detections | None
    """At its published size. None if the quick look was all that the frame got."""


class Teacher:
    """For one camera. `background` is the one that it left last time, and `beat` is called after each look."""

    def __init__(
        self,
        base: Base,
        rules: Rules | HardPositives,
        background: Background | None = None,
        beat: Callable[[], object] = lambda: None,
    ) -> None:
        self._base, self._rules, self._background, self._beat = base, rules, background, beat

    def label(self, episode: Episode) -> Batch:
        frames = list(_decode(episode))
        keyframes = [position for position, stored in enumerate(episode.frames) if stored.is_keyframe]
        background = self._background_for(episode)
        answers = self._look([frames[at] for at in keyframes], background.image)
        looks = dict(zip(keyframes, answers, strict=True))
        for position, look in looks.items():
            background.update(frames[position].image, episode.size, look.fused.above(KEPT_OUT).boxes)
        foregrounds = [Foreground.of(frame.image, frame.size, background.image) for frame in frames]

        judged = self._rules.judge(self._track(frames, foregrounds, looks))
        examples = []
        for position, stored in enumerate(episode.frames):
            seen = looks.get(position)
            regions = self._rules.regions(judged, stored.time, seen is not None, foregrounds[position])
            full, fused = (seen.full, seen.fused) if seen else (None, None)
            examples.append(Example(stored.jpeg, episode.size, regions, full, fused))
        return Batch(compress(background.image), tuple(examples), self._rules.thresholds())

    def _background_for(self, episode: Episode) -> Background:
        """Its own while that fits, since the recorder knows no objects and lets in whoever sits or stands for long."""
        recorded = decompress(episode.background)
        if self._background and self._background.fits(recorded):
            self._background.loosen(_TRUSTED_OBSERVATIONS)
        else:
            self._background = Background(recorded, _TRUSTED_OBSERVATIONS)
        return self._background

    def _look(self, frames: list[Frame], background: np.ndarray) -> list[_Looks]:
        cheaper = self._base.cheaper_looks
        if cheaper is None or isinstance(self._rules, HardPositives):
            published = self._detect(self._base.published, frames)
            others = self._detect(self._base.second_look, frames)
            return [_Looks(fuse(full, other), full) for full, other in zip(published, others, strict=True)]

        quick = self._detect(cheaper.quick, frames, cheaper.streams)
        foregrounds = [Foreground.of(frame.image, frame.size, background) for frame in frames]
        checked = sorted(_worth_checking(list(map(_doubt, quick, foregrounds, strict=True))))
        answers = self._detect(cheaper.full, [frames[position] for position in checked], cheaper.streams)
        looks = [_Looks(suppress(found, DUPLICATE), None) for found in quick]
        for position, full in zip(checked, answers, strict=True):
            looks[position] = _Looks(fuse(full, quick[position], cheaper.quick_share(frames[position])), full)
        return looks

    def _detect(self, detector: Detector, frames: list[Frame], streams: int = 1) -> list[Detections]:
        """Whole looks side by side keep the cores busy, where the threads of one would wait for each other."""
        answers = []
        with ThreadPoolExecutor(streams) as executor:
            for found in executor.map(detector.detect, frames, buffersize=2 * streams):
                answers.append(found)
                self._beat()
        return answers

    def _track(self, frames: list[Frame], foregrounds: list[Foreground], looks: dict[int, _Looks]) -> list[Tracklet]:
        tracker, tracklets = Tracker(), dict[int, Tracklet]()
        for position, look in looks.items():
            frame, checked = frames[position], look.full is not None
            found = look.fused if look.full is None else self._rules.followed(look.full, look.fused)
            found = found.above(_WEAKEST)
            novelty = foregrounds[position].novelty(found.boxes)
            self._rules.observe(found, novelty)
            for at, id in enumerate(tracker.update(found, frame.time).tolist()):
                score = float(found.scores[at])
                sighting = Sighting(frame.time, found.boxes[at], score, float(novelty[at]), frame.index, checked)
                earlier = tracklets[id].sightings if id in tracklets else ()
                tracklets[id] = Tracklet(int(found.classes[at]), (*earlier, sighting), id + 1)
        return list(tracklets.values())


def _decode(episode: Episode) -> Iterator[Frame]:
    size = None
    for stored in episode.frames:
        image = decompress(stored.jpeg)
        size = size or size_of(image)
        yield Frame(resize(image, size), episode.size, stored.index, stored.time)


def _doubt(found: Detections, foreground: Foreground) -> int:
    """How many of a frame's boxes are middling, plus how many moving blobs no sure box explains."""
    middling = (found.scores > _WEAKEST) & (found.scores < SURE)
    unexplained = foreground.blobs(found.above(SURE).boxes)
    large = areas(unexplained) > _SMALLEST_BLOB * np.prod(foreground.size)
    return int(middling.sum() + large.sum())


def _worth_checking(doubts: list[int]) -> set[int]:
    """The positions of the keyframes for the full look: a regular sample, then the most doubtful."""
    checked = set(range(min(1, len(doubts) - 1), len(doubts), _ALWAYS_CHECKED))
    for position in np.argsort(np.negative(doubts), kind="stable").tolist():
        if doubts[position] and len(checked) < _MOST_CHECKED * len(doubts):
            checked.add(position)
    return checked
