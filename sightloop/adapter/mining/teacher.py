"""Turning an episode into labelled examples, with as few of the base's looks as will do."""

from collections.abc import Callable, Iterator

import numpy as np

from sightloop.adapter.mining.hard_positives import HardPositives
from sightloop.adapter.mining.label_rules import LabelRules
from sightloop.adapter.mining.looks import WEAKEST, Looks, SparingLooks, look_twice
from sightloop.adapter.mining.tracker import Tracker
from sightloop.adapter.mining.tracklets import Sighting, Tracklet
from sightloop.adapter.mining.trimming import trim_sides
from sightloop.core.batch import Batch, Example
from sightloop.core.episode import Episode
from sightloop.core.pictures import compress, decompress, resize, size_of
from sightloop.core.types import Frame
from sightloop.models.bases.base import Base
from sightloop.serving.background import KEPT_OUT, Background, Foreground

_TRUSTED_OBSERVATIONS = 16
"""What the background is worth at the start of an episode, which may be long after the one before."""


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
        self._is_sparing = base.cheaper_looks is not None and isinstance(rules, LabelRules)

    def label(self, episode: Episode) -> Batch:
        frames = list(_decode(episode))
        keyframes = [position for position, stored in enumerate(episode.frames) if stored.is_keyframe]
        background = self._background_for(episode)
        answers = self._look([frames[at] for at in keyframes], background.image)
        looks = {keyframes[at]: answer for at, answer in answers.items()}
        # With keyframes that weren't looked at, nothing is known of the frames between the others.
        kept = range(len(frames)) if len(looks) == len(keyframes) else list(looks)
        for position, look in looks.items():
            background.update(frames[position].image, episode.size, look.fused.above(KEPT_OUT).boxes)
        foregrounds = {at: Foreground.of(frames[at].image, episode.size, background.image) for at in kept}

        judged = self._rules.judge(self._track(frames, foregrounds, looks))
        examples = []
        for position in kept:
            stored, seen = episode.frames[position], looks.get(position)
            regions = self._rules.regions(judged, stored.time, seen is not None, foregrounds[position])
            full, fused = (seen.full, seen.fused) if seen else (None, None)
            examples.append(Example(stored.jpeg, episode.size, regions, full, fused))
        if self._is_sparing and len(looks) == len(keyframes) and not any(each.objects() for each in examples):
            # It took all its looks to find no object. The camera gets half of the keyframes back.
            examples = [each for each in examples if each.both_looks is not None][::2]
        return Batch(compress(background.image), tuple(examples), self._rules.thresholds())

    def _background_for(self, episode: Episode) -> Background:
        """Its own while that fits, since the recorder knows no objects and lets in whoever sits or stands for long."""
        recorded = decompress(episode.background)
        if self._background and self._background.fits(recorded):
            self._background.loosen(_TRUSTED_OBSERVATIONS)
        else:
            matched = self._background and self._background.matched_to(recorded)
            self._background = matched or Background(recorded, _TRUSTED_OBSERVATIONS)
        return self._background

    def _look(self, frames: list[Frame], background: np.ndarray) -> dict[int, Looks]:
        cheaper = self._base.cheaper_looks
        if cheaper is None or not self._is_sparing:
            return dict(enumerate(look_twice(self._base, frames, self._heartbeat)))
        return SparingLooks(cheaper, self._base.scout, frames, background, self._heartbeat).take()

    def _track(
        self, frames: list[Frame], foregrounds: dict[int, Foreground], looks: dict[int, Looks]
    ) -> list[Tracklet]:
        tracker, tracklets = Tracker(), dict[int, Tracklet]()
        for position, look in looks.items():
            frame, foreground = frames[position], foregrounds[position]
            if isinstance(self._rules, HardPositives) and look.full is not None:
                found = look.full.above(WEAKEST)
            else:
                found = trim_sides(look.fused.above(WEAKEST), foreground)
            novelty = foreground.novelty(found.boxes)
            self._rules.observe(found, novelty)
            is_silhouette = look.is_only_in_difference(found.boxes).tolist()
            for at, id in enumerate(tracker.update(found, frame.time).tolist()):
                box, score = found.boxes[at], float(found.scores[at])
                sighting = Sighting(frame.time, box, score, float(novelty[at]), look.checked, is_silhouette[at])
                earlier = tracklets[id].sightings if id in tracklets else ()
                tracklets[id] = Tracklet(int(found.classes[at]), (*earlier, sighting), id + 1)
        return list(tracklets.values())


def _decode(episode: Episode) -> Iterator[Frame]:
    size = None
    for stored in episode.frames:
        image = decompress(stored.jpeg)
        size = size or size_of(image)
        yield Frame(resize(image, size), episode.size, stored.index, stored.time)
