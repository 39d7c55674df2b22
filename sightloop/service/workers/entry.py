"""How a worker's process begins and ends."""

import logging
import multiprocessing
import os
import pkgutil
import shutil
import threading
import time
import traceback
from contextlib import closing, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

import cv2

from sightloop.core.errors import SightloopError
from sightloop.core.files import is_disk_full
from sightloop.service.messages import DebugLine, Failed, KeepAlive
from sightloop.service.plan import Plan
from sightloop.service.workers.context import HEARTBEAT_SECONDS, Context
from sightloop.storage.recovery import is_damage, mark_damaged

_LONGEST_LOG = 1_000_000


def run_worker(name: str, work: str, plan: Plan, sockets: Path, *arguments: object) -> None:
    """A worker process's entry point. A worker never returns: the supervisor ends it."""
    # Standard output belongs to the supervisor, which may owe it pure JSON.
    os.dup2(2, 1)
    os.umask(0o077)
    context = Context(name, plan, sockets)
    log = logging.getLogger("sightloop")
    log.handlers, log.propagate = [_ToSupervisor(context)], False
    log.setLevel(logging.DEBUG)
    threading.excepthook = lambda failure: _crash(context, failure.exc_value)
    threading.Thread(target=_keep_alive, args=(context,), daemon=True).start()
    try:
        with suppress(OSError):
            Path("/proc/self/comm").write_text(name)
        cv2.setNumThreads(1)
        pkgutil.resolve_name(f"sightloop.{work}")(context, *arguments)
        while True:
            context.heartbeat()
            time.sleep(HEARTBEAT_SECONDS)
    except Exception as error:
        _crash(context, error)


class _ToSupervisor(logging.Handler):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self._context.complain(record.getMessage())
        else:
            self._context.report(DebugLine(f"{self._context.name}: {record.getMessage()}"))


def log_crash(context: Context, error: BaseException) -> None:
    # A decoder's errors may quote its URL.
    text = "" if context.name.startswith("camera") else f": {error}"
    trace = "".join(traceback.format_tb(error.__traceback__))
    entry = f"{time.ctime()} {context.name}\n{trace}{type(error).__name__}{text}\n"
    path = context.plan.folder / "crashes.log"
    with suppress(OSError), closing(RotatingFileHandler(path, maxBytes=_LONGEST_LOG, backupCount=1)) as handler:
        handler.namer = lambda _: str(path.with_suffix(".old"))
        handler.emit(logging.makeLogRecord({"msg": entry}))


def _crash(context: Context, error: BaseException | None) -> None:
    if isinstance(error, SightloopError):
        context.report(Failed(context.name, str(error), error.exit_status))
        time.sleep(2)
    elif error is not None and is_damage(error):
        mark_damaged(context.plan.folder)
    elif error is not None and not is_disk_full(error):
        log_crash(context, error)
    os._exit(1)


def _keep_alive(context: Context) -> None:
    """Until the supervisor has gone, however it went. Then the worker goes too."""
    parent = multiprocessing.parent_process()
    while parent and parent.is_alive():
        context.report(KeepAlive(context.name))
        parent.join(HEARTBEAT_SECONDS)
    for folder in filter(None, (context.sockets, context.plan.scratch)):
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)
