"""Scores each camera's history on its held-out clip. No worker that learns opens a clip or its labels."""

import functools
import sqlite3
import time
from collections import Counter

from sightloop.core.errors import SightloopError
from sightloop.core.files import is_disk_full
from sightloop.core.types import Checkpoint
from sightloop.evaluation.curve import unscored
from sightloop.evaluation.heldout import HeldOut
from sightloop.evaluation.scoring import HistoryScorer, suggest
from sightloop.models.bases.base import Base
from sightloop.models.compute import Compute
from sightloop.models.detector import Detector, DetectorTimeout
from sightloop.models.trained import CHEAP, load_detector
from sightloop.service.messages import Unscorable
from sightloop.service.remote_detector import UNHURRIED, RemoteDetector, base_for, remote_base
from sightloop.service.workers.context import Context
from sightloop.storage.activity import read_activity
from sightloop.storage.clips import clips, labelled_clip
from sightloop.storage.controls import read_corrections
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Camera, Run
from sightloop.stream.changes import Changed

_LEARNER_START_SECONDS = 15.0
_MOST_FAILURES, _RETRY_SECONDS = 4, 0.5


class _Models:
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


def score(context: Context, asks_gpu_workers: bool) -> None:
    plan, files = context.plan, context.plan.heldout
    run, scorers = Run(plan.folder), dict[int, tuple[str, HistoryScorer]]()
    given = HeldOut(files.clip, files.labels, run.classes, plan.settings.fps) if files else None
    models = _Models(context, run, asks_gpu_workers)
    context.let_cameras_go_first()
    if plan.live and plan.feeds and not plan.devices.gpus:
        _wait_for_first_model(context, run)

    def attend(camera: Camera) -> bool:
        """False if there was nothing to score."""
        for each in clips(run, camera)[:1]:
            if each.frames and each.suggested(each.frames - 1) is None:
                suggest(each, models.base(camera), context.heartbeat)
        heldout, clip = given, None
        if files is None or files.camera.id != camera.id:
            clip = labelled_clip(run, camera)
            heldout = HeldOut(clip.video, clip.labels, run.classes) if clip else None
        corrections = read_corrections(run, camera)
        if not heldout or not unscored(run, camera, heldout.key + corrections.key):
            return False
        setting = heldout.recording.fingerprint() + corrections.key
        if camera.id not in scorers or scorers[camera.id][0] != setting:
            folder = clip.folder if clip else context.sockets / "heldout"
            load = functools.partial(models.version, camera)
            scorers[camera.id] = setting, HistoryScorer(run, camera, clip, corrections, folder, load)
        scorers[camera.id][1].score_next(heldout, models.base(camera), context.heartbeat)
        return True

    failures = Counter[Camera]()

    def attend_if_possible(camera: Camera) -> bool:
        """One camera's damaged clip doesn't keep the others from being scored."""
        try:
            was_busy = attend(camera)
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
        were_busy = [attend_if_possible(camera) for camera in run.cameras()]
        if not any(were_busy):
            models.unload()  # The base takes much memory, and may not be needed again for hours.
            context.wait_for_message(inbox)
