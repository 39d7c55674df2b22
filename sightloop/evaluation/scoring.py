"""Scoring a camera's history on a held-out clip, as `eval` would serve it."""

import functools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sightloop.core.corrections import Corrections
from sightloop.core.deployment import THRESHOLD, TierPolicy, version_name
from sightloop.core.files import write_atomically
from sightloop.core.tiers import Tier
from sightloop.core.types import Detections
from sightloop.evaluation.curve import draw_curve, read_curve, unscored
from sightloop.evaluation.heldout import HeldOut, Score
from sightloop.models.bases.base import Base
from sightloop.models.bases.cache import with_disk_cache
from sightloop.models.fusion import fuse
from sightloop.serving.background import Background, stored_background
from sightloop.serving.loading import Loader, load_versions
from sightloop.serving.predictor import Predictor
from sightloop.storage.activity import read_tier
from sightloop.storage.clips import Clip
from sightloop.storage.history import History, Swap
from sightloop.storage.run import Camera, Run
from sightloop.storage.scores import TierScore, record_score
from sightloop.storage.versions import ModelStore
from sightloop.stream.recording import Recording


def suggest(clip: Clip, base: Base, heartbeat: Callable[[str], object]) -> None:
    """From the base and not from an adapted model, so that accepting them can't flatter the gain."""
    base = with_disk_cache(clip.folder, base)
    for frame in Recording(clip.video):
        heartbeat("suggesting labels")
        clip.suggest(frame.index, fuse(base.published.detect(frame), base.second_look.detect(frame)).above(THRESHOLD))


class _Overtaken(Exception):
    """Another version has been swapped in, and its score is wanted first."""


class HistoryScorer:
    """For one camera and one clip. It remembers each policy's answers, so that new labels cost no detecting."""

    def __init__(
        self, run: Run, camera: Camera, clip: Clip | None, corrections: Corrections, folder: Path, load: Loader
    ) -> None:
        """`clip` is None for one that was given as files. The base's answers are kept in `folder`."""
        self._run, self._camera, self._clip, self._folder, self._load = run, camera, clip, folder, load
        self._corrections = corrections
        self._answers: Callable[[TierPolicy], dict[int, Detections]] = functools.lru_cache(256)(lambda policy: {})

    def score_next(self, heldout: HeldOut, base: Base, heartbeat: Callable[[str], object]) -> None:
        """What answers frames now comes first, then the base, and then the rest from the newest back."""
        run, camera, key = self._run, self._camera, heldout.key + self._corrections.key
        history, serving_tier, waiting = History(run, camera), read_tier(run, camera), unscored(run, camera, key)
        newest = history.swaps()[-1]

        def urgency(entry: tuple[int, Swap, Tier]) -> tuple[bool, bool, bool, int]:
            position, swap, tier = entry
            return swap == newest and tier is serving_tier, position == 0, tier is serving_tier, position

        def go_on(doing: str) -> None:
            heartbeat(doing)
            # Little is lost by breaking off, since the base's answers are kept.
            if history.serving() != newest.deployment:
                raise _Overtaken

        position, swap, tier = max(waiting, key=urgency)
        score = TierScore()
        with suppress(_Overtaken):
            if swap.deployment.versions <= set(ModelStore(run, camera).versions()):
                measured = self._score(swap.deployment.policy(tier), heldout, base, go_on)
                score = TierScore(measured.ap50, measured.ap50_low, measured.ap50_high)
            # The picture comes first, because the last score's arrival ends the run.
            if len(waiting) == 1:
                self._draw(key, position, tier, score)
            record_score(run, swap.id, tier, key, score)

    def _draw(self, key: str, position: int, tier: Tier, score: TierScore) -> None:
        """The curve, with one more score than the records have."""
        points = read_curve(self._run, self._camera, key)
        if tier is Tier.BEST:
            points[position] = replace(points[position], ap50=score.ap50)
        else:
            points[position] = replace(points[position], ap50_fast=score.ap50)
        write_atomically(self._run.folder / "ap.png", draw_curve(points, self._camera.name, self._run.seconds))

    def _score(self, policy: TierPolicy, heldout: HeldOut, base: Base, heartbeat: Callable[[str], object]) -> Score:
        run, camera, clip, answers = self._run, self._camera, self._clip, self._answers(policy)
        if not answers:
            versions = load_versions(ModelStore(run, camera), {Tier.BEST: [policy]}, self._load)
            background = Background.stored(clip.background()) if clip else stored_background(run, camera)
            predictor = Predictor(
                with_disk_cache(self._folder, base), Tier.BEST, versions, background, self._corrections
            )
            found = {}
            for frame in heldout.recording if clip else heldout.frames():
                heartbeat(f"scoring {version_name(policy.version)} on the held-out clip")
                found[frame.index] = predictor.predict(frame).found
            answers.update(found)
        return heldout.score_answers(answers)
