"""Starting, watching and stopping worker processes."""

import multiprocessing
import os
import signal
import time
from dataclasses import dataclass, field
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess
from pathlib import Path

from sightloop.service.plan import Plan
from sightloop.service.workers.context import run_worker

_LONGEST_BACK_OFF = 60.0
_HEALTHY_SECONDS = 120.0


@dataclass
class Worker:
    name: str
    work: str
    """`module:function` under `workers`, so that only the child imports it."""
    patience: float
    """Seconds of silence after which it counts as hung."""
    arguments: tuple[object, ...] = ()
    failures: int = 0
    heard_at: float = 0.0
    _started_at: float = 0.0
    _due_at: float = 0.0
    _process: BaseProcess | None = field(default=None, repr=False)

    def start_if_due(self, plan: Plan, sockets: Path) -> None:
        if self._process or time.monotonic() < self._due_at:
            return
        # A BLAS pool in every process would only spin against the others.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # The arguments, passwords among them, go through a pipe and not the command line.
        self._process = multiprocessing.get_context("spawn").Process(
            target=run_worker, args=(self.name, self.work, plan, sockets, *self.arguments), name=self.name, daemon=True
        )
        # Ctrl-C reaches every process of the terminal. The child inherits this mask, so only the supervisor hears it.
        resource_tracker.ensure_running()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            self._process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self._started_at = self.heard_at = time.monotonic()

    def check(self, forgive: bool) -> str | None:
        """If it has died or hung: stop it, schedule its restart, and say which. `forgive` forgets old failures."""
        now = time.monotonic()
        if self._process is None or (self._process.is_alive() and now - self.heard_at < self.patience):
            return None
        what = "hung" if self._process.is_alive() else "died"
        self.stop()
        self.failures = 1 if forgive and now - self._started_at > _HEALTHY_SECONDS else self.failures + 1
        self._due_at = now + min(2 ** min(self.failures - 1, 10) - 1, _LONGEST_BACK_OFF)
        return what

    def stop(self) -> None:
        """Everything that a worker writes survives a kill, so there is no gentler way to get wrong."""
        if self._process and self._process.pid:
            self._process.kill()
            self._process.join()
            self._process.close()
        self._process = None
