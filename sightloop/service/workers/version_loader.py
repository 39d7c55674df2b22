"""Swapping a live camera's versions on a thread of their own, so that neither frames nor its owner wait for one."""

import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from sightloop.core.deployment import Deployment
from sightloop.core.live_version import LiveVersion, Obstacle, answering_version
from sightloop.core.tiers import Tier
from sightloop.core.types import Checkpoint, Frame
from sightloop.models.compute import Compute
from sightloop.models.detector import Detector, DetectorRefused, DetectorTimeout
from sightloop.models.specialist.conversion import convert_apart
from sightloop.models.trained import CHEAP, load_detector, unless_unusable
from sightloop.service.quicker_specialist import QuickerSpecialist
from sightloop.service.remote_detector import FOR_CPU, FOR_GPU, FOR_SPECIALIST, RemoteDetector
from sightloop.service.workers.context import RECHECK_SECONDS, Context
from sightloop.serving.loading import load_versions, wanted_policies
from sightloop.serving.predictor import Predictor
from sightloop.serving.results import NO_MODEL, Result
from sightloop.storage.checkpoints import DamagedCheckpoint
from sightloop.storage.history import History
from sightloop.storage.run import Camera, Run
from sightloop.storage.versions import ModelStore

_LOADING_TIMEOUTS = 15.0, 15.0
_RETRY_SECONDS = 0.5
_BLANK = Frame(np.zeros((64, 64, 3), np.uint8), (64, 64))


class VersionLoader:
    def __init__(
        self, context: Context, camera: Camera, predictor: Predictor, last_frame: Callable[[], Frame | None]
    ) -> None:
        self._context, self._camera, self._predictor, self._last_frame = context, camera, predictor, last_frame
        self.may_have_changed, self.is_loaded = threading.Event(), threading.Event()
        self._wanted = self._loaded = Deployment()
        # An outbox carries one look at a time.
        self._slow_version_outbox, self._specialist_outbox, self._loading_outbox = (
            (context.gpu_outbox if context.plan.devices.gpus else context.base_outbox)(camera) for _ in range(3)
        )
        threading.Thread(target=self._run, daemon=True).start()

    def live_version(self, tier: Tier, result: Result) -> LiveVersion | None:
        """Whether the version that should have given this result did. None in tiers that follow no deployment."""
        if tier not in (Tier.BEST, Tier.FAST) or result.model == NO_MODEL:
            return None
        wanted, loaded = answering_version(self._wanted.policy(tier)), self._predictor.versions.get(tier)
        ready = answering_version(loaded.policy) if loaded else 0
        if ready != wanted:
            obstacle = Obstacle.DAMAGED if self._loaded == self._wanted else Obstacle.LOADING
            return LiveVersion(wanted, result.version, obstacle)
        if wanted and result.version != wanted:
            return LiveVersion(wanted, result.version, Obstacle.LOADING if result.version else Obstacle.UNKNOWN_VIEW)
        return LiveVersion(wanted, wanted)

    def _run(self) -> None:
        run, tier, loaded = Run(self._context.plan.folder), self._context.plan.tier, object()
        while True:
            self.may_have_changed.clear()
            # A full disk must not stop detection.
            with suppress(sqlite3.OperationalError, OSError):
                store = ModelStore(run, self._camera)
                self._wanted = History(run, self._camera).serving()
                serving = store.versions() if tier is Tier.CANDIDATE else self._wanted
                if serving != loaded:
                    # A base that can't keep pace can't be fused, and then `fast` stands in for `best`.
                    tiers = (Tier.BEST, Tier.FAST) if tier is Tier.BEST else (tier,)
                    wanted = {each: wanted_policies(run, self._camera, each) for each in tiers}
                    self._predictor.versions, loaded = load_versions(store, wanted, self._load), serving
                self._loaded = self._wanted
            self.is_loaded.set()
            self.may_have_changed.wait(RECHECK_SECONDS)

    def _load(self, version: int, checkpoint: Checkpoint) -> Detector:
        """A model's first run takes far longer, so it has had that too."""
        look, has_gpu = (self._camera.id, version), bool(self._context.plan.devices.gpus)
        if checkpoint.method not in CHEAP:
            self._load_remotely(version)
            return RemoteDetector(self._slow_version_outbox, look, FOR_GPU if has_gpu else FOR_CPU)
        with unless_unusable():
            convert_apart(checkpoint)
            if has_gpu:
                on_gpu = RemoteDetector(self._specialist_outbox, look, FOR_SPECIALIST, needs_background=True)
                specialist: Detector = QuickerSpecialist(checkpoint, Compute(threads=1), on_gpu)
            else:
                specialist = load_detector(checkpoint, Compute(threads=1))
            specialist.detect(_BLANK)
        if has_gpu and (frame := self._last_frame()):
            with suppress(DetectorTimeout):
                RemoteDetector(self._loading_outbox, look, _LOADING_TIMEOUTS).detect(frame)
                RemoteDetector(self._loading_outbox, "second_look", _LOADING_TIMEOUTS).detect(frame)
        return specialist

    def _load_remotely(self, version: int) -> None:
        """It is made ready for the shape of this camera's frames, so that waits for one."""
        remote = RemoteDetector(self._loading_outbox, (self._camera.id, version), _LOADING_TIMEOUTS)
        while True:
            try:
                if frame := self._last_frame():
                    remote.detect(frame)
                    return
            except DetectorRefused:
                raise DamagedCheckpoint(f"v{version} of {self._camera.name} can't be loaded") from None
            except DetectorTimeout:
                pass
            time.sleep(_RETRY_SECONDS)
