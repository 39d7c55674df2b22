"""One base for many cameras: asking the process that holds it to look at a frame."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from sightloop.core.types import Detections, Frame
from sightloop.models.bases.base import Base, CheaperLooks, load_base
from sightloop.models.compute import Compute
from sightloop.models.detector import DetectorRefused, DetectorTimeout
from sightloop.service.messages import DetectReply, DetectRequest, Look
from sightloop.service.plan import Plan
from sightloop.serving.focus import detect_in
from sightloop.storage.run import OWN, Run
from sightloop.stream.transport import Outbox

TimeoutRange = tuple[float, float]
"""The least and the most seconds to wait for a reply. Between them, it follows how long replies take."""
FOR_CPU: TimeoutRange = 2.0, 120.0
FOR_GPU: TimeoutRange = 0.5, 120.0
FOR_SPECIALIST: TimeoutRange = 0.03, 0.03
"""The camera's own CPU can answer instead."""
UNHURRIED: TimeoutRange = 120.0, 120.0
_FOR_TEACHER: TimeoutRange = 2.0, 2.0
_FIRST_SECONDS = 5.0


class RemoteDetector:
    def __init__(self, outbox: Outbox, look: Look, timeouts: TimeoutRange, needs_background: bool = False) -> None:
        self._needs_background = needs_background
        self._outbox, self._look, self._timeouts = outbox, look, timeouts
        self._seconds = float(np.clip(_FIRST_SECONDS, *timeouts))

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        start = time.monotonic()
        asked = DetectRequest(self._look, frame, start + self._seconds, background if self._needs_background else None)
        found = self._outbox.ask(asked, DetectReply, self._seconds)
        if isinstance(found, str):
            raise DetectorRefused if found == "refused" else DetectorTimeout
        wanted = 2 * self._seconds if found is None else 4 * (time.monotonic() - start)
        self._seconds = float(np.clip(wanted, *self._timeouts))
        if found is None:
            raise DetectorTimeout
        return found


def remote_base(outbox: Outbox, timeouts: TimeoutRange) -> Base:
    second_look = RemoteDetector(outbox, "second_look", timeouts, needs_background=True)
    return Base(RemoteDetector(outbox, "published", timeouts), second_look)


def live_base(outbox: Outbox, timeouts: TimeoutRange, has_glance: bool) -> Base:
    """For a camera's process, which serves with cheaper looks when the published one is too slow."""
    base = remote_base(outbox, timeouts)
    quick = RemoteDetector(outbox, "quick_look", timeouts)
    glance = RemoteDetector(outbox, "glance", timeouts) if has_glance else None
    return replace(base, cheaper_looks=CheaperLooks(quick, base.published, base.published), glance=glance)


def base_for(run: Run, plan: Plan, compute: Compute) -> Base:
    """For a worker that can wait: a copy of its own, unless only the calling program has the base."""
    if run.base == OWN:
        return remote_base(Outbox(plan.own_base), UNHURRIED)
    return load_base(run.base, run.classes, compute)


class RemoteScout:
    """For the teacher. It raises `DetectorTimeout` at once while the `marker` file is missing."""

    def __init__(self, outbox: Outbox, marker: Path) -> None:
        self._detector, self._marker = RemoteDetector(outbox, "published", _FOR_TEACHER), marker

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        if not self._marker.exists():
            raise DetectorTimeout
        return detect_in(None, self._detector, frame)
