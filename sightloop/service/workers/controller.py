"""A live camera's side thread: its scout, its owner's choices, snapshots and held-out clips."""

import sqlite3
import threading
import time
from contextlib import suppress

from sightloop.core.deployment import THRESHOLD
from sightloop.core.pictures import compress, resized_within
from sightloop.core.types import Frame
from sightloop.owner.clips import ClipRecorder
from sightloop.service.messages import AnnotatedFrame, Snapshot, SnapshotRequest
from sightloop.service.remote_detector import FOR_CPU, RemoteDetector
from sightloop.service.workers.context import RECHECK_SECONDS, Context
from sightloop.service.workers.episodes import EpisodeWriter
from sightloop.service.workers.reporting import LiveReporter
from sightloop.service.workers.version_loader import VersionLoader
from sightloop.serving.pacer import Pacer
from sightloop.serving.predictor import Predictor
from sightloop.serving.results import Detection, Result, rounded
from sightloop.serving.scouting import Scout
from sightloop.serving.tracking.snapshots import Snapshots
from sightloop.storage.clips import waiting_clip
from sightloop.storage.controls import read_corrections, why_not_learning
from sightloop.storage.run import Camera, Run
from sightloop.stream.changes import Changed

_SAMPLE_SECONDS = 0.5
"""Between the frames of a held-out clip."""
_STALE_SECONDS = 3.0
"""After which a frame's boxes are no longer shown."""
_LOADING_SECONDS = 3.0
"""For which a camera that starts waits for its versions. One that has to be converted takes far longer."""


class CameraController:
    def __init__(
        self,
        context: Context,
        camera: Camera,
        predictor: Predictor,
        pacer: Pacer,
        episodes: EpisodeWriter,
        reporter: LiveReporter,
    ) -> None:
        self._context, self._camera, self._episodes = context, camera, episodes
        self._predictor, self._pacer, self._reporter = predictor, pacer, reporter
        self._latest: tuple[Frame, Result] | None = None
        self._answered_at = 0.0
        self._may_learn = False
        self._clip_recorder, self._ready = ClipRecorder(), threading.Event()
        self.loader = VersionLoader(context, camera, predictor, lambda: pacer.last_frame)

    def start(self) -> None:
        """Returns once its owner's choices have been read."""
        threading.Thread(target=self._run, daemon=True).start()
        while not self._ready.wait(0.5):
            self._context.heartbeat("loading")
        self.loader.is_loaded.wait(_LOADING_SECONDS)

    def note_answer(self, frame: Frame, result: Result) -> None:
        """For the dashboard to show."""
        self._latest, self._answered_at = (frame, result), time.monotonic()

    def _run(self) -> None:
        run, inbox = Run(self._context.plan.folder), self._context.inbox(SnapshotRequest | Changed, depth=8)
        read_again_at = 0.0
        while True:
            # A full disk must not stop detection.
            with suppress(sqlite3.OperationalError, OSError):
                if time.monotonic() >= read_again_at:
                    self._read_records(run)
                    read_again_at = time.monotonic() + RECHECK_SECONDS
                self._episodes.learning = not self._clip_recorder.keeps_out() and self._may_learn
                if self._clip_recorder.sample(run, self._pacer.last_frame):
                    self._context.report(Changed(self._camera.id))
            self._ready.set()
            self._take_up_scout(len(run.classes))
            until = time.monotonic() + _SAMPLE_SECONDS
            while (left := until - time.monotonic()) > 0 and (message := inbox.receive(left)):
                if isinstance(message, Changed):
                    read_again_at = 0.0
                    self.loader.may_have_changed.set()
                    break
                inbox.reply(self._snapshot(message, run.classes))

    def _read_records(self, run: Run) -> None:
        predictor, camera = self._predictor, self._camera
        corrections = read_corrections(run, camera)
        if corrections.key != predictor.corrections.key:
            predictor.corrections = corrections
        self._reporter.reporter.areas = corrections.controls.areas
        if corrections.controls.erasures != self._episodes.erasures:
            self._reporter.snapshots = Snapshots()
        self._episodes.erasures = corrections.controls.erasures
        self._may_learn = not why_not_learning(run, camera)
        self._clip_recorder.set_clip(waiting_clip(run, camera))

    def _take_up_scout(self, classes: int) -> None:
        context, stand_in = self._context, self._pacer.stand_in
        if not context.scout_marker.exists():
            stand_in.scout = None
        elif not stand_in.scout:
            outbox = context.scout_outbox()
            small, large = RemoteDetector(outbox, "glance", FOR_CPU), RemoteDetector(outbox, "published", FOR_CPU)
            stand_in.scout = Scout(small, large, context.shared_detector("scout", self._camera), classes)

    def _snapshot(self, request: SnapshotRequest, classes: list[str]) -> Snapshot:
        if not self._latest:
            return Snapshot(None, None)
        (frame, result), base = self._latest, None
        if time.monotonic() - self._answered_at > _STALE_SECONDS:
            return Snapshot(None, None, last_picture=_shown(frame, request))
        if request.with_base:
            self._pacer.compared_until = frame.time + 2
            if base_look := self._pacer.stand_in.base_look:
                seen, found = base_look
                detections = [Detection(*row) for row in rounded(found.above(THRESHOLD), classes)]
                base_result = Result(result.camera, seen.index, seen.time, "base", 0, seen.size, detections, [])
                base = AnnotatedFrame(_shown(seen, request), base_result)
        return Snapshot(AnnotatedFrame(_shown(frame, request), result), base)


def _shown(frame: Frame, request: SnapshotRequest) -> bytes:
    return compress(resized_within(frame, request.longest_side), quality=80)
