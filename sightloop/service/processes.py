"""Starting, watching and stopping worker processes."""

import multiprocessing
import os
import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess
from pathlib import Path
from types import ModuleType

import psutil

from sightloop.service.messages import WorkerState
from sightloop.service.plan import Plan
from sightloop.service.workers.entry import run_worker

_FROZEN_SECONDS = 3.0
_RECOVERED_SECONDS, _HEALTHY_SECONDS = 5.0, 120.0
_CRASH_LOOP = 3
_ENVIRONMENT = {
    # A BLAS pool in every process would only spin against the others.
    "OPENBLAS_NUM_THREADS": "1",
    # A thread that spins for a partner which another program has displaced wastes its whole time slice.
    "OMP_WAIT_POLICY": "PASSIVE",
    # Otherwise glibc hands each training step's tensors back to the system, and faults them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20),
}


@dataclass
class Worker:
    name: str
    work: str
    """`module:function` within the package, so that only the child imports it."""
    hang_seconds: float
    """Seconds without a heartbeat after which it counts as hung."""
    arguments: tuple[object, ...] = ()
    state: WorkerState = field(default_factory=WorkerState)
    failures: int = 0
    heard_at: float = 0.0
    alive_at: float = 0.0
    _started_at: float = 0.0
    _due_at: float = 0.0
    _cpu_seconds: float = -1.0
    _process: BaseProcess | None = field(default=None, repr=False)
    _handle: psutil.Process | None = None

    def start_if_due(self, plan: Plan, sockets: Path) -> None:
        if self._process or time.monotonic() < self._due_at:
            return
        for name, value in _ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        starter = multiprocessing.get_context("forkserver")
        starter.set_forkserver_preload(["sightloop.service.workers.preload"])
        # The arguments, passwords among them, go through a pipe and not the command line.
        arguments = self.name, self.work, plan, sockets, *self.arguments
        process = starter.Process(target=run_worker, args=arguments, name=self.name, daemon=True)
        # Ctrl-C reaches every process of the terminal. The child inherits this mask, so only the supervisor hears it.
        resource_tracker.ensure_running()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        # A child would run the calling program's script again, and some Pythons put its arguments on a command line.
        hidden = sys.modules["__main__"], sys.argv
        sys.modules["__main__"], sys.argv = ModuleType("__main__"), sys.argv[:1]
        try:
            process.start()
            self._process, self.state.pid = process, process.pid
            with suppress(psutil.NoSuchProcess):
                self._handle = psutil.Process(process.pid)
        finally:
            sys.modules["__main__"], sys.argv = hidden
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self._started_at = self.heard_at = self.alive_at = time.monotonic()

    def check(self, forgive: bool) -> str | None:
        """If it has died or hung: stop it, schedule its restart, and say which. `forgive` forgets old failures."""
        now = time.monotonic()
        if self._process is None:
            return None
        if self._process.is_alive() and now - self.heard_at < self.hang_seconds and not self._is_frozen(now):
            if self.heard_at - self._started_at > _RECOVERED_SECONDS:
                self.state.is_down = False
            if forgive and now - self._started_at > _HEALTHY_SECONDS:
                self.failures, self.state.failing = 0, False
            return None
        what, crashed = "hung" if self._process.is_alive() else "died", self._process.exitcode == 1
        self.stop()
        self.failures, self.state.restarts = self.failures + 1, self.state.restarts + 1
        self.state.failing, self.state.is_down = self.failures >= _CRASH_LOOP, True
        # What was killed from outside is likelier to run again than what crashed by itself.
        self._due_at = now + min(2 ** min(self.failures - 1, 10) - 1, 60 if crashed else 3)
        return what

    def stop(self) -> None:
        """Everything that a worker writes survives a kill, so there is no gentler way to get wrong."""
        if self._process:
            # By its handle, since it counts as ended if only the process that it was forked from has.
            with suppress(psutil.NoSuchProcess):
                if self._handle:
                    self._handle.kill()
            self._process.join()
            self._process.close()
        self._process = self._handle = self.state.pid = None
        self.state.doing = ""

    def kill_if_stopped(self) -> None:
        """Safe to call from another thread. The next `check` then finds it dead."""
        with suppress(psutil.NoSuchProcess):
            if (handle := self._handle) and handle.status() == psutil.STATUS_STOPPED:
                handle.kill()

    def _is_frozen(self, now: float) -> bool:
        """A keep-alive can also be held up by a long call that keeps Python's lock, but that takes processor time."""
        if self._handle and now - self.alive_at > _FROZEN_SECONDS / 2:
            with suppress(psutil.NoSuchProcess):
                before, self._cpu_seconds = self._cpu_seconds, sum(self._handle.cpu_times()[:2])
                if self._cpu_seconds != before or self._handle.status() in ("running", "disk-sleep"):
                    self.alive_at = now - _FROZEN_SECONDS / 2
        return now - self.alive_at > _FROZEN_SECONDS
