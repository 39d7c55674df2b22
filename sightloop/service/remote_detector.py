"""One base for many cameras: asking the process that holds it to look at a frame, and answering there."""

import functools
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sightloop.core.types import Detections, Frame
from sightloop.models.bases.base import Base, CheaperLooks, load_base
from sightloop.models.compute import Compute
from sightloop.models.detector import Detector, DetectorTimeout
from sightloop.models.trained import load_detector
from sightloop.service.messages import DetectRequest, Look
from sightloop.service.plan import Plan
from sightloop.storage.checkpoints import DamagedCheckpoint
from sightloop.storage.run import OWN, Run
from sightloop.storage.versions import ModelStore
from sightloop.stream.transport import Inbox, Outbox

TimeoutRange = tuple[float, float]
"""The least and the most seconds to wait for a reply. Between them, it follows how long replies take."""
FOR_CPU: TimeoutRange = 2.0, 120.0
FOR_GPU: TimeoutRange = 0.5, 120.0
FOR_SPECIALIST: TimeoutRange = 0.03, 0.03
"""The camera's own CPU can answer instead."""
UNHURRIED: TimeoutRange = 120.0, 120.0
_FIRST_SECONDS = 5.0


class RemoteDetector:
    def __init__(self, outbox: Outbox, look: Look, timeouts: TimeoutRange, needs_background: bool = False) -> None:
        self._needs_background = needs_background
        self._outbox, self._look, self._timeouts = outbox, look, timeouts
        self._seconds = float(np.clip(_FIRST_SECONDS, *timeouts))

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        start = time.monotonic()
        asked = DetectRequest(self._look, frame, start + self._seconds, background if self._needs_background else None)
        found = self._outbox.ask(asked, Detections, self._seconds)
        wanted = 2 * self._seconds if found is None else 4 * (time.monotonic() - start)
        self._seconds = float(np.clip(wanted, *self._timeouts))
        if found is None:
            raise DetectorTimeout
        return found


def remote_base(outbox: Outbox, timeouts: TimeoutRange) -> Base:
    return Base(RemoteDetector(outbox, "published", timeouts), RemoteDetector(outbox, "second_look", timeouts))


def live_base(outbox: Outbox, timeouts: TimeoutRange) -> Base:
    """For a camera's process, which serves with the quick look when the published one is too slow."""
    base = remote_base(outbox, timeouts)
    quick = RemoteDetector(outbox, "quick_look", timeouts)
    return replace(base, cheaper_looks=CheaperLooks(quick, base.published, base.published))


def base_for(run: Run, plan: Plan, compute: Compute) -> Base:
    """For a worker that can wait: a copy of its own, unless only the calling program has the base."""
    if run.base == OWN:
        return remote_base(Outbox(plan.own_base), UNHURRIED)
    return load_base(run.base, run.classes, compute)


def detector_finder(plan: Plan, base: Base, compute: Compute) -> Callable[[Look], Detector | None]:
    """For the process that answers. It keeps two versions loaded for each camera, and two for the scorer."""

    @functools.lru_cache(2 * len(plan.feeds) + 2)
    def version(camera_id: int, number: int) -> Detector:
        with Run(plan.folder) as run:
            camera = run.camera_with_id(camera_id)
            return load_detector(ModelStore(run, camera).load(number), compute)

    def detector_for(look: Look) -> Detector | None:
        try:
            return getattr(base, look) if isinstance(look, str) else version(*look)
        except DamagedCheckpoint:
            return None

    return detector_for


def answer_look(asked: DetectRequest, detector_for: Callable[[Look], Detector | None]) -> Detections | None:
    """None if nobody waits for it any more, or the version is damaged."""
    if time.monotonic() < asked.deadline and (detector := detector_for(asked.look)):
        return detector.detect(asked.frame, asked.background)
    return None


def answer_next_look(inbox: Inbox, detector_for: Callable[[Look], Detector | None]) -> None:
    """Waits briefly for one request."""
    asked: DetectRequest | None = inbox.receive(0.2)
    found = answer_look(asked, detector_for) if asked else None
    if found is not None:
        inbox.reply(found)
