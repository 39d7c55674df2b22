"""What every worker process has: the plan, its sockets' addresses, and a line to the supervisor."""

import multiprocessing
import os
import pkgutil
import shutil
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

import cv2

from sightloop.errors import SightloopError
from sightloop.files import is_disk_full
from sightloop.service.messages import Beat, Failed, Pulse, Report
from sightloop.service.plan import Plan
from sightloop.stream import transport

_BEAT_SECONDS = 0.5
_LONGEST_LOG = 1_000_000


def endpoint(sockets: Path, name: str) -> str:
    return f"ipc://{sockets / name}"


class Context:
    def __init__(self, name: str, plan: Plan, sockets: Path) -> None:
        self.name, self.plan, self.sockets = name, plan, sockets
        self._outboxes: list[transport.Outbox] = []
        self._supervisor = self.outbox("supervisor", depth=1000)
        self._last_beat = 0.0

    def inbox(self, kind: object, depth: int) -> transport.Inbox:
        return transport.Inbox(endpoint(self.sockets, self.name), kind, depth)

    def outbox(self, worker: str, depth: int) -> transport.Outbox:
        """Open for as long as the process lives, because closing one drops what its receiver has yet to take."""
        self._outboxes.append(transport.Outbox(endpoint(self.sockets, worker), depth))
        return self._outboxes[-1]

    def base_outbox(self) -> transport.Outbox:
        return transport.Outbox(self.plan.own_base or endpoint(self.sockets, "base"), depth=2)

    def report(self, message: Report) -> None:
        """A live worker never waits, not even for a supervisor whose terminal is blocked."""
        self._supervisor.send(message, seconds=0 if self.plan.live else 5)

    def beat(self, doing: str = "") -> bool:
        """Call often from the worker's own loop, so that a hang silences it. True if a heartbeat was due and sent."""
        if time.monotonic() - self._last_beat < _BEAT_SECONDS:
            return False
        self._last_beat = time.monotonic()
        self._supervisor.send(Beat(self.name, doing))
        return True

    def stand_back(self) -> None:
        """Take only what the cameras leave of the cores. Call it before starting threads that should do so too."""
        os.nice(10)
        if self.plan.live and self.plan.feeds:
            # Being nice alone would still hold a frame up for the rest of a time slice.
            with suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))

    def deliver(self, outbox: transport.Outbox, message: object) -> None:
        """Send without loss, however long the receiver takes."""
        while not outbox.send(message, _BEAT_SECONDS):
            self.beat()


def run_worker(name: str, work: str, plan: Plan, sockets: Path, *arguments: object) -> None:
    """A worker process's entry point. A worker never returns: the supervisor ends it."""
    # Standard output belongs to the supervisor, which may owe it pure JSON.
    os.dup2(2, 1)
    os.umask(0o077)
    context = Context(name, plan, sockets)
    threading.excepthook = lambda failure: _crash(context, failure.exc_value)
    threading.Thread(target=_pulse, args=(context,), daemon=True).start()
    try:
        with suppress(OSError):
            Path("/proc/self/comm").write_text(name)
        cv2.setNumThreads(1)
        pkgutil.resolve_name(f"sightloop.{work}")(context, *arguments)
        while True:
            context.beat()
            time.sleep(_BEAT_SECONDS)
    except Exception as error:
        _crash(context, error)


def _crash(context: Context, error: BaseException | None) -> None:
    if isinstance(error, SightloopError):
        context.report(Failed(context.name, str(error), error.exit_status))
        time.sleep(2)
    elif error is not None and not is_disk_full(error):
        # A decoder's errors may quote its URL.
        text = "" if context.name.startswith("camera") else f": {error}"
        path = context.plan.folder / "crashes.log"
        with suppress(OSError):
            if path.exists() and path.stat().st_size > _LONGEST_LOG:
                path.replace(path.with_suffix(".old"))
            with path.open("a") as log:
                log.write(f"{time.ctime()} {context.name}\n{''.join(traceback.format_tb(error.__traceback__))}")
                log.write(f"{type(error).__name__}{text}\n\n")
    os._exit(1)


def _pulse(context: Context) -> None:
    """Until the supervisor has gone, however it went. Then the worker goes too."""
    parent = multiprocessing.parent_process()
    while parent and parent.is_alive():
        context.report(Pulse(context.name))
        parent.join(_BEAT_SECONDS)
    for folder in filter(None, (context.sockets, context.plan.scratch)):
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)
