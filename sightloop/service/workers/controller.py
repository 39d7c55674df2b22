"""A live camera's side thread: hot swaps, its owner's choices, snapshots and held-out clips."""

import sqlite3
import threading
import time
from contextlib import suppress

from sightloop.core.deployment import THRESHOLD
from sightloop.core.pictures import compress, fit_within, resize, size_of
from sightloop.core.tiers import Tier
from sightloop.core.types import Checkpoint, Frame
from sightloop.models.compute import Compute
from sightloop.models.detector import Detector, DetectorTimeout
from sightloop.models.trained import CHEAP, load_detector
from sightloop.owner.clips import ClipRecorder
from sightloop.service.messages import AnnotatedFrame, Snapshot, SnapshotRequest
from sightloop.service.quicker_specialist import QuickerSpecialist
from sightloop.service.remote_detector import FOR_CPU, FOR_GPU, FOR_SPECIALIST, RemoteDetector
from sightloop.service.workers.context import RECHECK_SECONDS, Context
from sightloop.service.workers.episodes import EpisodeWriter
from sightloop.serving.inference import LoadedVersion
from sightloop.serving.loading import load_versions, wanted_policies
from sightloop.serving.pacer import Pacer
from sightloop.serving.predictor import Predictor
from sightloop.serving.results import Result, listed
from sightloop.storage.clips import waiting_clip
from sightloop.storage.controls import read_corrections, why_not_learning
from sightloop.storage.history import History
from sightloop.storage.run import Camera, Run
from sightloop.storage.versions import ModelStore
from sightloop.stream.changes import Changed

_SAMPLE_SECONDS = 0.5
"""Between the frames of a held-out clip."""
_SHOWN_SIDE = 960
_LOADING_TIMEOUTS = 15.0, 15.0


class CameraController:
    def __init__(
        self, context: Context, camera: Camera, predictor: Predictor, pacer: Pacer, episodes: EpisodeWriter
    ) -> None:
        self._context, self._camera, self._episodes = context, camera, episodes
        self._predictor, self._pacer = predictor, pacer
        self.latest: tuple[Frame, Result] | None = None
        self._serving: object = None
        self._may_learn = False
        self._clip_recorder, self._ready = ClipRecorder(), threading.Event()
        # An outbox carries one look at a time.
        self._slow_version_outbox, self._specialist_outbox, self._loading_outbox = (
            (context.gpu_outbox if context.plan.devices.gpus else context.base_outbox)(camera) for _ in range(3)
        )

    def start(self) -> None:
        """Returns once what should serve is loaded."""
        threading.Thread(target=self._run, daemon=True).start()
        while not self._ready.wait(0.5):
            self._context.heartbeat("loading")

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
            until = time.monotonic() + _SAMPLE_SECONDS
            while (left := until - time.monotonic()) > 0 and (message := inbox.receive(left)):
                if isinstance(message, Changed):
                    read_again_at = 0.0
                    break
                inbox.reply(self._snapshot(message, run.classes))

    def _read_records(self, run: Run) -> None:
        predictor, camera, tier = self._predictor, self._camera, self._context.plan.tier
        serving = ModelStore(run, camera).versions() if tier is Tier.CANDIDATE else History(run, camera).serving()
        if serving != self._serving:
            self._swap(run, tier)
            self._serving = serving
        corrections = read_corrections(run, camera)
        if corrections.key != predictor.corrections.key:
            predictor.corrections = corrections
        self._episodes.erasures = corrections.controls.erasures
        self._may_learn = not why_not_learning(run, camera)
        self._clip_recorder.clip = waiting_clip(run, camera)

    def _swap(self, run: Run, tier: Tier) -> None:
        # A base that can't keep pace can't be fused, and then `fast` stands in for `best`.
        tiers = (Tier.BEST, Tier.FAST) if tier is Tier.BEST else (tier,)
        wanted = {each: wanted_policies(run, self._camera, each) for each in tiers}
        versions = load_versions(ModelStore(run, self._camera), wanted, self._load)
        if frame := self._pacer.last_frame:
            for version in versions.values():
                self._warm_up(version, frame)
        self._predictor.versions = versions

    def _load(self, version: int, checkpoint: Checkpoint) -> Detector:
        target, has_gpu = (self._camera.id, version), bool(self._context.plan.devices.gpus)
        if checkpoint.method not in CHEAP:
            return RemoteDetector(self._slow_version_outbox, target, FOR_GPU if has_gpu else FOR_CPU)
        if has_gpu:
            on_gpu = RemoteDetector(self._specialist_outbox, target, FOR_SPECIALIST, needs_background=True)
            return QuickerSpecialist(checkpoint, Compute(threads=1), on_gpu)
        return load_detector(checkpoint, Compute(threads=1))

    def _warm_up(self, version: LoadedVersion, frame: Frame) -> None:
        """A model's first run takes far longer, and no frame should wait for it."""
        if version.method in CHEAP:
            version.detector.detect(frame)
        if self._context.plan.devices.gpus:
            with suppress(DetectorTimeout):
                RemoteDetector(
                    self._loading_outbox, (self._camera.id, version.policy.version), _LOADING_TIMEOUTS
                ).detect(frame)
                RemoteDetector(self._loading_outbox, "second_look", _LOADING_TIMEOUTS).detect(frame)

    def _snapshot(self, request: SnapshotRequest, classes: list[str]) -> Snapshot:
        if not self.latest:
            return Snapshot(None, None)
        (frame, result), base = self.latest, None
        if request.with_base:
            self._pacer.compared_until = frame.time + 2
            if self._pacer.base_look:
                seen, found = self._pacer.base_look
                detections = listed(found.above(THRESHOLD), classes)
                base_result = Result(result.camera, seen.index, seen.time, "base", 0, seen.size, detections, [])
                base = AnnotatedFrame(_shown(seen), base_result)
        return Snapshot(AnnotatedFrame(_shown(frame), result), base)


def _shown(frame: Frame) -> bytes:
    return compress(resize(frame.image, fit_within(size_of(frame.image), _SHOWN_SIDE)), quality=80)
