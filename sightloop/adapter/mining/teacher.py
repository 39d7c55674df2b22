"""Turning an episode into labelled examples, with as few of the base's looks as will do."""

import contextlib
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sightloop.adapter.mining.hard_positives import HardPositives
from sightloop.adapter.mining.label_rules import LabelRules
from sightloop.adapter.mining.tracker import Tracker
from sightloop.adapter.mining.tracklets import SURE, Sighting, Tracklet
from sightloop.adapter.mining.trimming import trim_sides
from sightloop.core.batch import Batch, Example
from sightloop.core.boxes import areas
from sightloop.core.episode import Episode
from sightloop.core.pictures import compress, decompress, resize, size_of
from sightloop.core.types import Detections, Frame
from sightloop.models.bases.base import Base
from sightloop.models.bases.transforms import is_small
from sightloop.models.detector import DetectorTimeout, detect_all
from sightloop.models.fusion import DUPLICATE, fuse, match, suppress
from sightloop.serving.agreement import SAME_OBJECT
from sightloop.serving.background import KEPT_OUT, Background, Foreground

_WEAKEST = 0.15
"""The lowest score that the tracker follows."""
_ALWAYS_CHECKED = 3
"""One keyframe in so many gets a second look however sure the quick one is, which exposes a statue or a post."""
_MOST_CHECKED = 0.5
"""The share of keyframes that may get a second look."""
_QUICK_SHARE = 0.3
"""The quick look's weight beside the full one on a large frame, whose distant objects it loses."""
_TRUSTED_OBSERVATIONS = 16
"""What the background is worth at the start of an episode, which may be long after the one before."""
_SMALLEST_BLOB = 0.001
"""As a share of the picture. A smaller one that no box explains is no reason for doubt."""
_SCOUTED = 0.3
"""The score from which a scout's box that the quick look lacks is a reason for doubt."""


@dataclass(frozen=True, eq=False)
class _Looks:
    """What the base found in one keyframe."""

    fused: Detections
    checked: bool = True
    """False if the quick look was all that it got."""
    full: Detections | None = None
    """At the published size, if that was one of its looks."""


class Teacher:
    """For one camera. `background` is the one that it left last time, and `heartbeat` is called after each look."""

    def __init__(
        self,
        base: Base,
        rules: LabelRules | HardPositives,
        background: Background | None = None,
        heartbeat: Callable[[], object] = lambda: None,
    ) -> None:
        self._base, self._rules, self._background, self._heartbeat = base, rules, background, heartbeat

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
            streams = cheaper.streams if cheaper else 1
            published = detect_all(self._base.published, frames, self._heartbeat, streams)
            others = detect_all(self._base.second_look, frames, self._heartbeat, streams)
            return [_Looks(fuse(full, other), full=full) for full, other in zip(published, others, strict=True)]

        small = is_small(frames[0])

        def look_again(positions: Sequence[int]) -> dict[int, Detections]:
            detector, chosen = cheaper.medium if small else cheaper.full, [frames[at] for at in positions]
            return dict(zip(positions, detect_all(detector, chosen, self._heartbeat, cheaper.streams), strict=True))

        # These come first, so that a new camera's two looks load side by side: its live base starts with the quick one.
        second_looks = look_again(range(min(1, len(frames) - 1), len(frames), _ALWAYS_CHECKED))
        quick = detect_all(cheaper.quick, frames, self._heartbeat, cheaper.streams)
        foregrounds = [Foreground.of(frame.image, frame.size, background) for frame in frames]
        doubts = list(map(_doubt, quick, foregrounds, self._scouted(frames, second_looks), strict=True))
        second_looks |= look_again(_most_doubtful(doubts, second_looks))

        looks = [_Looks(suppress(found, DUPLICATE), checked=False) for found in quick]
        for position, second in second_looks.items():
            if small:
                looks[position] = _Looks(fuse(second, quick[position]))
            else:
                looks[position] = _Looks(fuse(second, quick[position], _QUICK_SHARE), full=second)
        return looks

    def _scouted(self, frames: list[Frame], checked: Collection[int]) -> list[Detections]:
        """What a scout finds in each keyframe that has yet to get a second look."""
        scouted = [Detections.of()] * len(frames)
        with contextlib.suppress(DetectorTimeout):
            for position, frame in enumerate(frames):
                if self._base.scout and position not in checked:
                    scouted[position] = self._base.scout.detect(frame).above(_SCOUTED)
        return scouted

    def _track(self, frames: list[Frame], foregrounds: list[Foreground], looks: dict[int, _Looks]) -> list[Tracklet]:
        tracker, tracklets = Tracker(), dict[int, Tracklet]()
        for position, look in looks.items():
            frame, foreground = frames[position], foregrounds[position]
            if isinstance(self._rules, HardPositives) and look.full is not None:
                found = look.full.above(_WEAKEST)
            else:
                found = trim_sides(look.fused.above(_WEAKEST), foreground)
            novelty = foreground.novelty(found.boxes)
            self._rules.observe(found, novelty)
            for at, id in enumerate(tracker.update(found, frame.time).tolist()):
                score = float(found.scores[at])
                sighting = Sighting(frame.time, found.boxes[at], score, float(novelty[at]), frame.index, look.checked)
                earlier = tracklets[id].sightings if id in tracklets else ()
                tracklets[id] = Tracklet(int(found.classes[at]), (*earlier, sighting), id + 1)
        return list(tracklets.values())


def _decode(episode: Episode) -> Iterator[Frame]:
    size = None
    for stored in episode.frames:
        image = decompress(stored.jpeg)
        size = size or size_of(image)
        yield Frame(resize(image, size), episode.size, stored.index, stored.time)


def _doubt(found: Detections, foreground: Foreground, scouted: Detections) -> int:
    """How many of a frame's boxes are middling, plus the moving blobs and scout's boxes that no sure one explains."""
    middling = (found.scores > _WEAKEST) & (found.scores < SURE)
    unexplained = foreground.blobs(found.above(SURE).boxes)
    large = areas(unexplained) > _SMALLEST_BLOB * np.prod(foreground.size)
    confirmed, _ = match(scouted, found.above(SURE), SAME_OBJECT)
    return int(middling.sum() + large.sum()) + len(scouted) - len(confirmed)


def _most_doubtful(doubts: list[int], checked: Collection[int]) -> list[int]:
    """The positions of the further keyframes that are worth a second look."""
    by_doubt = np.argsort(np.negative(doubts), kind="stable").tolist()
    room = math.ceil(_MOST_CHECKED * len(doubts)) - len(checked)
    return [position for position in by_doubt if doubts[position] and position not in checked][:room]
