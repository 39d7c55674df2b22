"""Scores each camera's history on its held-out clip. No worker that learns opens a clip or its labels."""

import functools
import sqlite3
import time
from collections import Counter
from pathlib import Path

from sightloop.core.errors import SightloopError
from sightloop.core.files import is_disk_full
from sightloop.core.types import Checkpoint
from sightloop.evaluation.curve import score_key, unscored
from sightloop.evaluation.heldout import HeldOut
from sightloop.evaluation.scoring import HistoryScorer, suggest
from sightloop.models.bases.base import Base
from sightloop.models.compute import Compute
from sightloop.models.detector import Detector, DetectorTimeout
from sightloop.models.trained import CHEAP, load_detector
from sightloop.service.messages import Unscorable
from sightloop.service.remote_detector import UNHURRIED, RemoteDetector, base_for, remote_base
from sightloop.service.workers.context import Context, endpoint
from sightloop.storage.activity import read_activity
from sightloop.storage.clips import clips, delete_leftovers, labelled_clip
from sightloop.storage.controls import read_corrections
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Camera, Run
from sightloop.storage.scores import ScoreKey, record_given_labels
from sightloop.stream.changes import Changed, running_supervisor

_LEARNER_START_SECONDS = 15.0
_MOST_FAILURES, _RETRY_SECONDS = 4, 0.5
_REST = 30
"""While learning goes on, a new background is followed only after this many times as long as the last score took."""


class ScoringModels:
    """Where the scorer's base and versions run: in its own process, unless another owns the GPU."""

    def __init__(self, context: Context, run: Run, asks_gpu_workers: bool) -> None:
        plan = context.plan
        self._asks, self._threads = asks_gpu_workers, plan.threads
        self._compute = plan.devices.compute(plan.threads)
        self._own_base = functools.cache(lambda: base_for(run, plan, self._compute))
        self._outbox = functools.cache(context.gpu_outbox)

    def base(self, camera: Camera) -> Base:
        return remote_base(self._outbox(camera), UNHURRIED) if self._asks else self._own_base()

    def version(self, camera: Camera, number: int, checkpoint: Checkpoint) -> Detector:
        if checkpoint.method in CHEAP:
            return load_detector(checkpoint, Compute(threads=self._threads))
        if self._asks:
            return RemoteDetector(self._outbox(camera), (camera.id, number), UNHURRIED)
        return load_detector(checkpoint, self._compute)

    def unload(self) -> None:
        self._own_base.cache_clear()


def _wait_for_first_model(context: Context, run: Run) -> None:
    """Scoring the base takes minutes of a CPU, which a new run needs for learning. An idle learner ends the wait."""
    started = time.monotonic()
    while not any(run.versions(camera) and RoundLog(run, camera).last_verdict() for camera in run.cameras()):
        activity = read_activity(run)
        is_learning = activity is not None and activity.step not in ("waiting", "remote")
        if not is_learning and time.monotonic() - started > _LEARNER_START_SECONDS:
            return
        context.heartbeat()
        time.sleep(0.5)


class Scorer:
    """Suggests labels and measures scores for any of the run's cameras, a piece at a time."""

    def __init__(self, context: Context, run: Run, models: ScoringModels) -> None:
        self._context, self._run, self._models = context, run, models
        files, fps = context.plan.heldout, context.plan.settings.fps
        self._given = {files.camera.id: HeldOut(files.clip, files.labels, run.classes, fps)} if files else {}
        self._scorers: dict[Camera, tuple[object, HistoryScorer]] = {}
        self._rested_at = 0.0

    def attend(self, camera: Camera) -> bool:
        """False if there was nothing to score."""
        run, heartbeat = self._run, self._context.heartbeat
        delete_leftovers(run, camera)
        for clip in clips(run, camera):
            if clip.frames and clip.suggested(clip.frames - 1) is None:
                suggest(clip, self._models.base(camera), heartbeat)

        heldout, folder = self._given.get(camera.id), self._context.sockets / "heldout"
        record_given_labels(run, camera, heldout.key if heldout else None)
        if heldout is None:
            if not (own := labelled_clip(run, camera)):
                return False
            heldout, folder = HeldOut(own.video, own.labels, run.classes), own.folder

        key = score_key(run, camera, heldout.key, is_given=camera.id in self._given)
        # Learning changes the run's background all the time, and has more use for the processor.
        follow_background = time.monotonic() >= self._rested_at or read_activity(run) is None
        if not (waiting := unscored(run, camera, key, follow_background)):
            return False
        started = time.monotonic()
        self._scorer(camera, key, folder).score_next(waiting, key, heldout, self._models.base(camera), heartbeat)
        self._rested_at = time.monotonic() + _REST * (time.monotonic() - started)
        return True

    def _scorer(self, camera: Camera, key: ScoreKey, folder: Path) -> HistoryScorer:
        """The same one for as long as the answers that it remembers hold."""
        setting = folder, key.corrections, key.background
        if camera not in self._scorers or self._scorers[camera][0] != setting:
            corrections, load = read_corrections(self._run, camera), functools.partial(self._models.version, camera)
            self._scorers[camera] = setting, HistoryScorer(self._run, camera, corrections, folder, load)
        return self._scorers[camera][1]


def score(context: Context, asks_gpu_workers: bool) -> None:
    plan, run = context.plan, Run(context.plan.folder)
    models = ScoringModels(context, run, asks_gpu_workers)
    scorer = Scorer(context, run, models)
    context.let_cameras_go_first()
    if plan.live and plan.feeds and not plan.devices.gpus:
        _wait_for_first_model(context, run)

    failures = Counter[Camera]()

    def attend_if_possible(camera: Camera) -> bool:
        """One camera's damaged clip doesn't keep the others from being scored."""
        try:
            was_busy = scorer.attend(camera)
        except DetectorTimeout:  # The process that it asks is being restarted.
            return False
        except (SightloopError, OSError, ValueError, sqlite3.OperationalError) as error:
            # Its owner may have erased or changed a clip meanwhile, which the next pass will find settled.
            failures[camera] += not is_disk_full(error)
            if failures[camera] == _MOST_FAILURES:
                context.report(Unscorable(camera.id, f"{camera.name} can't be scored on its held-out clip: {error}"))
            time.sleep(_RETRY_SECONDS)
            return 0 < failures[camera] < _MOST_FAILURES
        del failures[camera]
        return was_busy

    inbox = context.inbox(Changed, depth=16)
    while True:
        context.heartbeat()
        while inbox.receive(0):  # This pass covers them all.
            pass
        # A run that is only shown here may be watched by another command, which has a scorer of its own.
        is_in_charge = plan.mode != "stopped" or running_supervisor(run) == endpoint(context.sockets, "supervisor")
        were_busy = [attend_if_possible(camera) for camera in run.cameras() if is_in_charge]
        if not any(were_busy):
            models.unload()  # The base takes much memory, and may not be needed again for hours.
            context.wait_for_message(inbox)
