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
from sightloop.evaluation.curve import Unscored, draw_curve, read_curve
from sightloop.evaluation.heldout import HeldOut
from sightloop.models.bases.base import Base
from sightloop.models.bases.cache import with_disk_cache
from sightloop.models.fusion import fuse
from sightloop.serving.background import Background, stored_background
from sightloop.serving.loading import Loader, load_versions
from sightloop.serving.predictor import Predictor
from sightloop.storage.activity import read_tier
from sightloop.storage.clips import Clip
from sightloop.storage.history import History
from sightloop.storage.run import Camera, Run
from sightloop.storage.scores import ScoreKey, TierScore, record_score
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

    def __init__(self, run: Run, camera: Camera, corrections: Corrections, folder: Path, load: Loader) -> None:
        """The base's answers are kept in `folder`."""
        self._run, self._camera, self._folder, self._load = run, camera, folder, load
        self._corrections = corrections
        self._answers: Callable[[TierPolicy], dict[int, Detections]] = functools.lru_cache(256)(lambda policy: {})

    def score_next(
        self, waiting: list[Unscored], key: ScoreKey, heldout: HeldOut, base: Base, heartbeat: Callable[[str], object]
    ) -> None:
        """What answers frames now comes first, then the base, and then the rest from the newest back."""
        history, serving_tier = History(self._run, self._camera), read_tier(self._run, self._camera)
        newest = history.swaps(most=1)[-1]

        def urgency(entry: Unscored) -> tuple[bool, bool, bool, int]:
            is_serving_tier = entry.tier is serving_tier
            return entry.swap == newest and is_serving_tier, entry.position == 0, is_serving_tier, entry.position

        def go_on(doing: str) -> None:
            heartbeat(doing)
            # Little is lost by breaking off, since the base's answers are kept.
            if history.serving() != newest.deployment:
                raise _Overtaken

        entry = max(waiting, key=urgency)
        with suppress(_Overtaken):
            score = self._score(entry.swap.deployment.policy(entry.tier), heldout, base, go_on)
            # The picture comes first, because the last score's arrival ends the run.
            if len(waiting) == 1:
                self._draw(key, entry, score)
            record_score(self._run, entry.swap.id, entry.tier, key, score)

    def _draw(self, key: ScoreKey, entry: Unscored, score: TierScore) -> None:
        """The curve, with one more score than the records have."""
        points = read_curve(self._run, self._camera, key.labels)
        if entry.tier is Tier.BEST:
            points[entry.position] = replace(points[entry.position], ap50=score.ap50)
        else:
            points[entry.position] = replace(points[entry.position], ap50_fast=score.ap50)
        write_atomically(self._run.folder / "ap.png", draw_curve(points, self._camera.name, self._run.seconds))

    def _score(self, policy: TierPolicy, heldout: HeldOut, base: Base, heartbeat: Callable[[str], object]) -> TierScore:
        run, camera, answers = self._run, self._camera, self._answers(policy)
        if not answers:
            versions = load_versions(ModelStore(run, camera), {Tier.BEST: [policy]}, self._load)
            if policy.version and not versions:  # The base's score must not pass for this version's.
                return TierScore()
            if heldout.background is None:
                background = stored_background(run, camera)
            else:
                background = Background.stored(heldout.background)
            cached_base = with_disk_cache(self._folder, base)
            predictor = Predictor(cached_base, Tier.BEST, versions, background, self._corrections)
            found = {}
            for frame in heldout.frames_to_detect():
                heartbeat(f"scoring {version_name(policy.version)} on the held-out clip")
                found[frame.index] = predictor.predict(frame).found
            answers.update(found)
        score = heldout.score_answers(answers)
        return TierScore(score.ap50, score.ap50_low, score.ap50_high)
