"""One base for many cameras: asking the process that holds it to look at a frame, and answering there."""

import time
from collections.abc import Callable

import numpy as np

from sightloop.models.base import Base, CheaperLooks, load_base
from sightloop.models.detector import Detector
from sightloop.run import OWN, Run
from sightloop.service.messages import Look, LookAt
from sightloop.service.plan import Plan
from sightloop.stream.transport import Inbox, Outbox
from sightloop.types import Detections, Frame

_PATIENCE = (2.0, 120.0)


class NoLook(Exception):
    """The base didn't answer in time: it is starting, or has died."""


class RemoteLook:
    def __init__(self, outbox: Outbox, look: Look, seconds: float = 5.0) -> None:
        """`seconds` is how long to wait at first. After that it follows how long replies take."""
        self._outbox, self._look, self._least = outbox, look, seconds if seconds > 5 else _PATIENCE[0]
        self._seconds = seconds

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        start = time.monotonic()
        found = self._outbox.ask(LookAt(self._look, frame, start + self._seconds), Detections, self._seconds)
        wanted = 2 * self._seconds if found is None else 4 * (time.monotonic() - start)
        self._seconds = float(np.clip(wanted, self._least, _PATIENCE[1]))
        if found is None:
            raise NoLook
        return found


def live_base(outbox: Outbox) -> Base:
    """For a camera's process, which can't wait long."""
    published = RemoteLook(outbox, "published")
    return Base(
        published,
        RemoteLook(outbox, "second_look"),
        CheaperLooks(RemoteLook(outbox, "quick_look"), published, published),
    )


def base_for(run: Run, plan: Plan, threads: int, streams: int = 1) -> Base:
    """For a worker that can wait: a copy of its own, unless only the calling program has the base."""
    if run.base == OWN:
        outbox = Outbox(plan.own_base)
        return Base(RemoteLook(outbox, "published", _PATIENCE[1]), RemoteLook(outbox, "second_look", _PATIENCE[1]))
    return load_base(run.base, run.classes, threads, streams)


def answer_look(inbox: Inbox, detector_for: Callable[[Look], Detector | None]) -> None:
    """Waits briefly for one request."""
    asked: LookAt | None = inbox.receive(0.2)
    if asked and time.monotonic() < asked.deadline and (detector := detector_for(asked.look)):
        inbox.reply(detector.detect(asked.frame))
