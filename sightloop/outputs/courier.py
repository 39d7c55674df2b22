"""Taking a run's events to one receiver, in order, however long that is away."""

import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sightloop.storage.events import Selection, StoredEvent, last_delivered, read_events, read_snapshot, record_delivery
from sightloop.storage.run import Run

_log = logging.getLogger(__name__)

_LONGEST_PAUSE = 60.0
_MOST_UNSTORED, _PAGE = 1000, 100

Deliver = Callable[[StoredEvent, bytes | None], object]
"""Sends an event, given with its snapshot. It raises `NotDelivered` to be called with it again."""


class NotDelivered(Exception):
    """With words for the user, unless they have been told already."""


class Courier:
    """On a thread of its own. A kill between sending an event and noting that makes it come twice."""

    def __init__(self, folder: Path, receiver: str, deliver: Deliver, longest_pause: float = _LONGEST_PAUSE) -> None:
        self._folder, self._receiver, self._deliver, self._longest_pause = folder, receiver, deliver, longest_pause
        self._unstored: deque[StoredEvent] = deque(maxlen=_MOST_UNSTORED)
        self._woken, self._trouble = threading.Event(), ""
        self._resting = threading.Event()
        """Set while it has nothing to send, or its receiver is away."""
        threading.Thread(target=self._run, daemon=True).start()

    def wake(self, unstored: list[StoredEvent]) -> None:
        """There are new events in the run, or these that a full disk kept out of it."""
        self._unstored.extend(unstored)
        self._resting.clear()
        self._woken.set()

    def wait(self, seconds: float) -> None:
        """For what can be sent to have gone."""
        self._resting.wait(seconds)

    def _run(self) -> None:
        run = Run(self._folder)
        last = last_delivered(run, self._receiver)
        while True:
            self._woken.clear()
            events = list(read_events(run, Selection(after=last), _PAGE))
            for event in events:
                self._insist(run, event)
                last = event.id
                with suppress(sqlite3.OperationalError):
                    record_delivery(run, self._receiver, last)
            if not events and self._unstored:
                self._insist(run, self._unstored.popleft())
            elif not events and not self._woken.is_set():
                self._resting.set()
                self._woken.wait()

    def _insist(self, run: Run, event: StoredEvent) -> None:
        """Until it is delivered, or has been erased or has expired."""
        pause = 0.5
        while not event.id or list(read_events(run, Selection(after=event.id - 1, before=event.id + 1))):
            try:
                self._deliver(event, read_snapshot(run, run.camera(event.camera), event.track))
            except NotDelivered as error:
                if str(error) and str(error) != self._trouble:
                    _log.warning(f"{error}; its events are kept, and will be sent")
                self._trouble = str(error)
                self._resting.set()
                time.sleep(pause)
                pause = min(2 * pause, self._longest_pause)
            else:
                self._trouble = ""
                return
