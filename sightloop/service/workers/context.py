"""What every worker process has: the plan, its sockets' addresses, and a line to the supervisor."""

import multiprocessing
import os
import pkgutil
import sys
import threading
import time
import traceback
from pathlib import Path

import cv2

from sightloop.errors import SightloopError
from sightloop.service.messages import Beat, Failed, Report
from sightloop.service.plan import Plan
from sightloop.stream import transport

_BEAT_SECONDS = 0.5


def endpoint(sockets: Path, name: str) -> str:
    return f"ipc://{sockets / name}"


class Context:
    def __init__(self, name: str, plan: Plan, sockets: Path) -> None:
        self.name, self.plan, self._sockets = name, plan, sockets
        self._outboxes: list[transport.Outbox] = []
        self._supervisor = self.outbox("supervisor", depth=1000)
        self._last_beat = 0.0

    def inbox(self, kind: object, depth: int) -> transport.Inbox:
        return transport.Inbox(endpoint(self._sockets, self.name), kind, depth)

    def outbox(self, worker: str, depth: int) -> transport.Outbox:
        """Open for as long as the process lives, because closing one drops what its receiver has yet to take."""
        self._outboxes.append(transport.Outbox(endpoint(self._sockets, worker), depth))
        return self._outboxes[-1]

    def report(self, message: Report) -> None:
        self._supervisor.send(message, seconds=5)

    def beat(self, doing: str = "") -> bool:
        """Call often from the worker's own loop, so that a hang silences it. True if a heartbeat was due and sent."""
        if time.monotonic() - self._last_beat < _BEAT_SECONDS:
            return False
        self._last_beat = time.monotonic()
        self._supervisor.send(Beat(self.name, doing))
        return True

    def deliver(self, outbox: transport.Outbox, message: object) -> None:
        """Send without loss, however long the receiver takes."""
        while not outbox.send(message, _BEAT_SECONDS):
            self.beat()


def run_worker(name: str, work: str, plan: Plan, sockets: Path, *arguments: object) -> None:
    """A worker process's entry point. A worker never returns: the supervisor ends it."""
    threading.Thread(target=_die_with_parent, daemon=True).start()
    # Standard output belongs to the supervisor, which may owe it pure JSON.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    threading.excepthook = lambda failure: _crash(context, failure.exc_value)
    context = Context(name, plan, sockets)
    try:
        cv2.setNumThreads(1)
        pkgutil.resolve_name(f"{__package__}.{work}")(context, *arguments)
        while True:
            context.beat()
            time.sleep(_BEAT_SECONDS)
    except Exception as error:
        _crash(context, error)


def _crash(context: Context, error: BaseException | None) -> None:
    if isinstance(error, SightloopError):
        context.report(Failed(context.name, str(error), error.exit_status))
        time.sleep(5)
    elif error is not None:
        # A decoder's errors may quote its URL.
        text = "" if context.name.startswith("decoder") else f": {error}"
        with (context.plan.folder / "crashes.log").open("a") as log:
            log.write(f"{time.ctime()} {context.name}\n{''.join(traceback.format_tb(error.__traceback__))}")
            log.write(f"{type(error).__name__}{text}\n\n")
    os._exit(1)


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
        os._exit(1)
