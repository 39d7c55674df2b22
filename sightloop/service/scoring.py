"""Scoring a camera's history on a held-out clip, as `eval` would serve it."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sightloop.adapter.background import Background
from sightloop.adapter.buffer import ReplayBuffer
from sightloop.adapter.serving import Server
from sightloop.adapter.vetoes import Vetoes
from sightloop.evaluation.clips import Clip
from sightloop.evaluation.curve import draw_curve, read_curve, record_score, unscored
from sightloop.evaluation.heldout import HeldOut, Score
from sightloop.files import write_atomically
from sightloop.models.base import Base
from sightloop.models.fusion import fuse
from sightloop.models.history import THRESHOLD, Seat, version_name
from sightloop.models.remembered import kept_in
from sightloop.models.store import ModelStore
from sightloop.run import Camera, Run
from sightloop.service.stored import load_adapted
from sightloop.stream.recording import Recording
from sightloop.tiers import Tier
from sightloop.types import Detections


def suggest(clip: Clip, base: Base, beat: Callable[[str], object]) -> None:
    """From the base and not from an adapted model, so that accepting them can't flatter the gain."""
    base = kept_in(clip.folder, base)
    for frame in Recording(clip.video):
        beat("suggesting labels")
        clip.suggest(frame.index, fuse(base.published.detect(frame), base.second_look.detect(frame)).above(THRESHOLD))


class Marker:
    """For one camera and one clip. It remembers each seat's answers, so that new labels cost no detecting."""

    def __init__(self, run: Run, camera: Camera, clip: Clip | None, vetoes: Vetoes, folder: Path, threads: int) -> None:
        """`clip` is None for one that was given as files. The base's answers are kept in `folder`."""
        self._run, self._camera, self._clip, self._folder, self._threads = run, camera, clip, folder, threads
        self._vetoes = vetoes
        self._answers: Callable[[Seat], dict[int, Detections]] = functools.lru_cache(256)(lambda seat: {})

    def mark_next(self, heldout: HeldOut, base: Base, beat: Callable[[str], object]) -> None:
        """The base comes first, and then the newest."""
        run, camera, key = self._run, self._camera, heldout.key + self._vetoes.key
        position, swap = min(unscored(run, camera, key), key=lambda each: (each[0] > 0, -each[0]))
        best = fast = None
        if swap.lineup.versions <= set(ModelStore(run, camera).versions()):
            best, fast = (self._score(seat, heldout, base, beat) for seat in (swap.lineup.best, swap.lineup.fast))
        # The picture comes first, because the last score's arrival ends the run.
        points = read_curve(run, camera, key)
        points[position] = replace(
            points[position], ap50=best.ap50 if best else None, ap50_fast=fast.ap50 if fast else None
        )
        if len(unscored(run, camera, key)) == 1:
            write_atomically(run.folder / "ap.png", draw_curve(points, camera.name, run.seconds))
        record_score(run, swap, key, best, fast)

    def _score(self, seat: Seat, heldout: HeldOut, base: Base, beat: Callable[[str], object]) -> Score:
        run, camera, clip, answers = self._run, self._camera, self._clip, self._answers(seat)
        if not answers:
            adapted = load_adapted(run, camera, {Tier.BEST: [seat]}, beat, self._threads)
            background = Background.stored(clip.background()) if clip else ReplayBuffer(run, camera).background()
            server, base = Server(background, adapted, self._vetoes), kept_in(self._folder, base)
            found = {}
            for frame in heldout.recording if clip else heldout.frames():
                beat(f"scoring {version_name(seat.version)} on the held-out clip")
                found[frame.index] = server.answer(frame, Tier.BEST, base).found
            answers.update(found)
        return heldout.score_answers(answers)
