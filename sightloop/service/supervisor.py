"""Runs a plan to its end: starts the workers, restarts what dies or hangs, and gathers their reports."""

import sqlite3
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sightloop.adapter.rounds import next_round
from sightloop.errors import InputError, SightloopError
from sightloop.evaluation.curve import unscored
from sightloop.run import Run
from sightloop.service.messages import Answered, Beat, Complaint, Failed, Finished, Linked, Read, Report
from sightloop.service.plan import Plan
from sightloop.service.processes import Worker
from sightloop.service.workers.context import endpoint
from sightloop.stream.transport import Inbox

_MOST_FAILURES = 5


@dataclass
class CameraState:
    link: str = "starting"
    refused: bool = False
    served: Counter[str] = field(default_factory=Counter)
    dropped: int = 0
    age: float = 0.0
    serving: str = ""
    _recent: deque[tuple[float, int]] = field(default_factory=lambda: deque(maxlen=32))

    def count(self, report: Answered) -> None:
        self.served.update(report.served)
        self.dropped += report.dropped
        self.age, self.serving = report.age, report.serving
        self._recent.append((time.monotonic(), sum(report.served.values())))

    @property
    def fps(self) -> float:
        return sum(frames for at, frames in self._recent if time.monotonic() - at < 5) / 5


class Supervisor:
    def __init__(self, run: Run, plan: Plan, complain: Callable[[str], None]) -> None:
        self.run, self.plan, self._complain = run, plan, complain
        self.cameras = {feed.camera.id: CameraState() for feed in plan.feeds}
        self.doing: dict[str, str] = {}
        self.share_read = 0.0
        self.exit_status = 0
        self._workers = {worker.name: worker for worker in _workers(plan)}
        self._sources_ended = False
        self._started, self._earlier_seconds = time.monotonic(), run.seconds

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def supervise(self, duration: float | None, refresh: Callable[[], None]) -> None:
        """Returns when the sources have ended or the time is up, and the history is scored."""
        # A worker that hangs in the middle of a write must not stall the one who would restart it.
        self.run.db.execute("PRAGMA busy_timeout = 200")
        with tempfile.TemporaryDirectory(prefix="sightloop-") as folder:
            inbox = Inbox(endpoint(Path(folder), "supervisor"), Report, depth=1000)
            try:
                while not self._is_done():
                    if duration is not None and self.elapsed >= duration:
                        self._keep_only("scorer")
                    self._tend(Path(folder))
                    until = time.monotonic() + 0.5
                    while (left := until - time.monotonic()) > 0 and (report := inbox.receive(left)):
                        self._hear(report)
                    with suppress(sqlite3.OperationalError):
                        self.run.record_seconds(self._earlier_seconds + self.elapsed)
                    refresh()
            finally:
                self._keep_only()
                inbox.close()
        for feed in self.plan.feeds:
            if self.plan.live and not (state := self.cameras[feed.camera.id]).served:
                self._hear(Complaint(f"no frame came from {feed.camera.source} ({state.link})", 1))

    def _is_done(self) -> bool:
        if self._sources_ended and not next_round(self.run):
            self._keep_only("scorer")
        if set(self._workers) - {"scorer"}:
            return False
        heldout = self.plan.heldout
        return not (heldout and self._workers) or not unscored(self.run, heldout.camera)

    def _keep_only(self, *names: str) -> None:
        for name in set(self._workers) - set(names):
            self._workers.pop(name).stop()
            self.doing.pop(name, None)

    def _tend(self, sockets: Path) -> None:
        for worker in list(self._workers.values()):
            if what := worker.check(forgive=self.plan.live):
                self._recover(worker, what)
        for worker in self._workers.values():
            worker.start_if_due(self.plan, sockets)

    def _recover(self, worker: Worker, what: str) -> None:
        log = self.run.folder / "crashes.log"
        news = f"the {worker.name} {what}" + (f" (see {log})" if log.exists() else "")
        # While cameras are watched there is always a reason to try again. Finite work has to end.
        finite = not self.plan.live or self._sources_ended or len(self._workers) == 1
        if finite and worker.failures >= _MOST_FAILURES:
            raise SightloopError(f"{news}, {worker.failures} times")
        self._complain(f"{news}; restarting it")
        if worker.name not in ("trainer", "scorer") and not self.plan.live:
            # Frames were in flight, so all who handle them go back to the bookmark.
            for other in self._workers.values():
                if other.name not in ("trainer", "scorer"):
                    other.stop()

    def _hear(self, report: Report) -> None:
        match report:
            case Beat() if report.worker in self._workers:
                self._workers[report.worker].heard_at = time.monotonic()
                self.doing[report.worker] = report.doing
            case Linked():
                state = self.cameras[report.camera]
                state.link, state.refused = report.state, report.refused
                if all(each.refused and not each.served for each in self.cameras.values()):
                    sources = ", ".join(str(feed.camera.source) for feed in self.plan.feeds)
                    raise InputError(f"wrong user name or password for {sources}")
            case Read():
                self.share_read = report.share
            case Answered():
                self.cameras[report.camera].count(report)
            case Complaint():
                self.exit_status = max(self.exit_status, report.exit_status)
                self._complain(report.text)
            case Failed(worker="scorer"):
                self._keep_only(*set(self._workers) - {"scorer"})
                self._hear(Complaint(f"held-out scoring has stopped: {report.text}", 1))
            case Failed():
                raise (InputError if report.exit_status == InputError.exit_status else SightloopError)(report.text)
            case Finished():
                self._sources_ended = True


def _workers(plan: Plan) -> list[Worker]:
    decode = "decoder:decode_live" if plan.live else "decoder:decode_replay"
    # Those that run models are silent while one is converted.
    workers = [Worker(f"decoder of {feed.camera.name}", decode, 45, (feed,)) for feed in plan.feeds]
    workers += [Worker("detector", "detector:detect", 60 if plan.live else 300)]
    workers += [Worker("labeller", "labeller:label", 300), Worker("trainer", "trainer:train", 300)]
    return workers + ([Worker("scorer", "scorer:score", 300)] if plan.heldout else [])
