"""Runs a plan to its end: starts the workers, restarts what dies or hangs, and gathers their reports."""

import functools
import logging
import sqlite3
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from sightloop.core.errors import InputError, SightloopError
from sightloop.evaluation.current_labels import is_fully_scored
from sightloop.service import messages as m
from sightloop.service.backups import Backups
from sightloop.service.plan import Plan
from sightloop.service.processes import Worker
from sightloop.service.roster import (
    AUXILIARY_WORKERS,
    camera_worker,
    learner_count,
    scorer,
    workers_for,
    workers_that_follow,
)
from sightloop.service.workers.context import endpoint
from sightloop.storage.activity import (
    LiveVersionRecord,
    clear_activity,
    read_live_version,
    read_supervisor_address,
    read_tier,
    record_live_version,
    record_supervisor_address,
    record_tier,
)
from sightloop.storage.buffer import expire
from sightloop.storage.controls import why_not_learning
from sightloop.storage.history import History
from sightloop.storage.records import locks_others_out
from sightloop.storage.recovery import is_damage, is_marked_damaged, mark_damaged
from sightloop.storage.run import Run
from sightloop.stream.changes import Changed, running_supervisor
from sightloop.stream.transport import Inbox, Outbox

_log = logging.getLogger(__name__)

_MOST_FAILURES = 5
_TICK = 0.5
_ENDING_SECONDS = 1.0
_EXPIRY_SECONDS = 600.0
_LONGEST_WAIT = 0.2
"""For the records. A worker that hangs in the middle of a write must not stall the one who would restart it."""


class Supervisor:
    def __init__(self, run: Run, plan: Plan, complain: Callable[[str], None], more: Sequence[Worker] = ()) -> None:
        self.run, self.plan, self._complain = run, plan, complain
        self._workers = {worker.name: worker for worker in [*workers_for(plan), *more]}
        cameras = {feed.camera.id: m.CameraState() for feed in plan.feeds}
        self.state = m.State(cameras, {name: worker.state for name, worker in self._workers.items()}, mode=plan.mode)
        self.exit_status = 0
        self._counts = {id: deque[tuple[float, int]](maxlen=int(5 / _TICK)) for id in cameras}
        self._held: dict[str, str | None] = {}
        self._finished: set[str] = set()
        self._owns_run, self._backups = plan.mode != "stopped", Backups(run.folder)
        self._unscorable: set[int] = set()
        self._sources_ended, self._expired_at = False, 0.0
        self._started, self._earlier_seconds = time.monotonic(), run.seconds

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def supervise(self, duration: float | None, refresh: Callable[[], None]) -> None:
        """Returns when the sources have ended or the time is up, and the history is scored."""
        if locks_others_out(self.run.db):
            raise SightloopError("the run's disk is full. `sightloop erase` frees the room that its pictures take")
        self.run.limit_waiting(_LONGEST_WAIT)
        with tempfile.TemporaryDirectory(prefix="sightloop-") as folder, ExitStack() as stack:
            self._address = endpoint(Path(folder), "supervisor")
            inbox = Inbox(self._address, m.Report, depth=1000)
            self._outbox = functools.cache(
                lambda worker: stack.enter_context(closing(Outbox(endpoint(Path(folder), worker))))
            )
            with suppress(sqlite3.DatabaseError):  # Before any worker asks. The loop tries again.
                self._record_address()
            try:
                while True:
                    with self._recovering():
                        if self._is_done():
                            break
                        if duration is not None and self.elapsed >= duration:
                            self._keep_only(*AUXILIARY_WORKERS)
                        self._tend(Path(folder))
                        self._listen(inbox)
                        with suppress(sqlite3.OperationalError), self._unblocked():
                            self._keep_records()
                            refresh()
                        self._listen(inbox, 0)
            finally:
                self._keep_only()
                self._backups.wait()
                inbox.close()
        for feed in self.plan.feeds:
            state = self.state.cameras[feed.camera.id]
            if self.plan.live and not state.frames:
                self._hear(m.Complaint(f"no frame came from {feed.camera.source} ({state.link})", 1))

    @contextmanager
    def _recovering(self) -> Iterator[None]:
        """If anyone has met damage in the records, every worker starts afresh on recovered ones."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            if not is_damage(error) or not self._owns_run:
                raise
            mark_damaged(self.run.folder)
        if self._owns_run and is_marked_damaged(self.run.folder):
            for worker in self._workers.values():
                worker.stop()
            self._backups.wait()
            self._complain(self.run.recover())
            self.run.limit_waiting(_LONGEST_WAIT)
            for feed in self.plan.feeds:
                History(self.run, feed.camera).begin()

    @contextmanager
    def _unblocked(self) -> Iterator[None]:
        """SQLite ignores the timeout and retries for 10 s if a writer is frozen in the middle of its commit."""

        def release(workers: list[Worker]) -> None:
            for each in workers:
                each.kill_if_stopped()

        timer = threading.Timer(2, release, [list(self._workers.values())])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _listen(self, inbox: Inbox, seconds: float = _TICK) -> None:
        """For that long, and then until no report is waiting."""
        until = time.monotonic() + seconds
        while time.monotonic() < until + _TICK and (report := inbox.receive(max(until - time.monotonic(), 0))):
            self._hear(report)
            inbox.reply(self.state if isinstance(report, m.AskState) else True)

    def _pass_on(self, changed: Changed) -> None:
        self._backups.note_change()
        for name in workers_that_follow(self.plan, changed.camera):
            if name in self._workers:
                self._outbox(name).send(changed)

    def _keep_records(self) -> None:
        with suppress(sqlite3.OperationalError):
            self._record_address()
        for feed in self.plan.feeds:
            name, state, counts = feed.camera.name, self.state.cameras[feed.camera.id], self._counts[feed.camera.id]
            counts.append((time.monotonic(), state.frames))
            state.fps = round((counts[-1][1] - counts[0][1]) / max(counts[-1][0] - counts[0][0], 1), 1)
            if (why := why_not_learning(self.run, feed.camera)) != self._held.setdefault(name, None):
                self._held[name] = why
                self._pass_on(Changed(feed.camera.id))
                self._complain(f"{name}: learning " + (f"is paused, because {why}" if why else "has resumed"))
        self._backups.start_if_due()
        if self._owns_run:
            with suppress(sqlite3.OperationalError):  # A full disk must not keep the display from refreshing.
                self.run.record_seconds(self._earlier_seconds + self.elapsed)
                self._record_what_answers()
                if self.elapsed - self._expired_at > _EXPIRY_SECONDS:
                    expire(self.run, self.plan.settings.keep_days)
                    self._expired_at = self.elapsed

    def _record_address(self) -> None:
        """One that only shows a run must not take the messages of one that learns in it."""
        is_recorded = read_supervisor_address(self.run) == self._address
        if not is_recorded and (self._owns_run or not running_supervisor(self.run)):
            record_supervisor_address(self.run, self._address)

    def _record_what_answers(self) -> None:
        for camera in (feed.camera for feed in self.plan.feeds):
            state = self.state.cameras[camera.id]
            if state.tier and state.tier != read_tier(self.run, camera):
                record_tier(self.run, camera, state.tier)
            record = LiveVersionRecord(self._address, state.live_version) if state.live_version else None
            if record and record != read_live_version(self.run, camera):
                record_live_version(self.run, camera, record)

    def _is_done(self) -> bool:
        if self._sources_ended:
            self._keep_only(*AUXILIARY_WORKERS)
        if set(self._workers) - set(AUXILIARY_WORKERS) or not self.plan.feeds:
            return False
        cameras = [feed.camera for feed in self.plan.feeds if feed.camera.id not in self._unscorable]
        try:
            return "scorer" not in self._workers or all(is_fully_scored(self.run, camera) for camera in cameras)
        except InputError, FileNotFoundError:  # A damaged clip, which the scorer will soon report.
            return False

    def _keep_only(self, *names: str) -> None:
        stopping = set(self._workers) - set(names)
        working = stopping - set(AUXILIARY_WORKERS)
        self._stop(working)
        if working:
            self._end_tracks()  # While the outputs still run.
        self._stop(stopping - working)
        if working:
            with suppress(sqlite3.DatabaseError):
                clear_activity(self.run)
            self._outbox("scorer").send(Changed(0))  # A learner may have been stopped just after a swap.
            if self.plan.devices.gpus and "scorer" in self._workers:
                self._hand_gpu_to_scorer()

    def _stop(self, names: set[str]) -> None:
        for name in names:
            self._workers.pop(name).stop()
            del self.state.workers[name]
        for id, camera in self.state.cameras.items():
            if camera_worker(id) in names and camera.link == "up":
                camera.link = "ended"

    def _end_tracks(self) -> None:
        """Of cameras whose processes have been stopped. If this fails, the next watch ends them."""
        for feed in self.plan.feeds if "outputs" in self._workers else ():
            last = m.CameraOutput(feed.camera.id, tracks=[], is_last=True)
            if not self._outbox("outputs").ask(last, bool, _ENDING_SECONDS):
                return

    def _hand_gpu_to_scorer(self) -> None:
        """The GPU's owner has been stopped, and the last scores are still wanted."""
        self._workers["scorer"].stop()
        self._workers["scorer"] = scorer(asks_gpu_workers=False)
        self.state.workers["scorer"] = self._workers["scorer"].state

    def _tend(self, sockets: Path) -> None:
        for worker in list(self._workers.values()):
            if what := worker.check(forgive=self.plan.live):
                self._recover(worker, what)
        for worker in self._workers.values():
            worker.start_if_due(self.plan, sockets)

    def _recover(self, worker: Worker, what: str) -> None:
        log, title = self.run.folder / "crashes.log", f"the {worker.name}"
        for feed in self.plan.feeds:
            if camera_worker(feed.camera.id) == worker.name:
                title, self.state.cameras[feed.camera.id].link = f"the process of {feed.camera.name}", "restarting"
        message = f"{title} {what}" + (f", {worker.failures} times in a row" if worker.state.failing else "")
        message += f" (see {log})" if log.exists() else ""
        # While cameras are watched there is always a reason to try again. Finite work has to end.
        finite = not self.plan.live or self._sources_ended or set(self._workers) <= set(AUXILIARY_WORKERS)
        if finite and worker.failures >= _MOST_FAILURES and worker.name != "dashboard":
            raise SightloopError(message)
        self._complain(f"{message}; restarting it")

    def _hear(self, report: m.Report) -> None:
        match report:
            case m.Heartbeat() if worker := self._workers.get(report.worker):
                worker.heard_at, worker.state.doing = time.monotonic(), report.doing
            case m.KeepAlive() if worker := self._workers.get(report.worker):
                worker.alive_at = time.monotonic()
            case m.LinkState():
                state = self.state.cameras[report.camera]
                state.link, state.refused = report.state, report.refused
                if all(each.refused and not each.frames for each in self.state.cameras.values()):
                    sources = ", ".join(str(feed.camera.source) for feed in self.plan.feeds)
                    raise InputError(f"wrong user name or password for {sources}")
            case m.ReadProgress():
                self.state.share_read = report.share
            case m.FrameCounts():
                state = self.state.cameras[report.camera]
                state.served |= {model: state.served.get(model, 0) + count for model, count in report.served.items()}
                state.dropped, state.age, state.serving = state.dropped + report.dropped, report.age, report.serving
                state.tier, state.live_version = report.tier, report.live_version
            case m.DebugLine():
                _log.debug(report.text)
            case Changed():
                self._pass_on(report)
            case m.Complaint():
                self.exit_status = max(self.exit_status, report.exit_status)
                self._complain(report.text)
            case m.Unscorable():
                self._unscorable.add(report.camera)
                self._hear(m.Complaint(report.text, 1))
            case m.Failed(worker="scorer"):
                self._keep_only(*set(self._workers) - {"scorer"})
                self._hear(m.Complaint(f"held-out scoring has stopped: {report.text}", 1))
            case m.Failed() if self.plan.live and any(set(s.served) - {"none"} for s in self.state.cameras.values()):
                self._complain(report.text)  # Detection works, so it goes on, and the worker is restarted.
            case m.Failed():
                raise (InputError if report.exit_status == InputError.exit_status else SightloopError)(report.text)
            case m.Finished():
                self._finished.add(report.worker)
                self._sources_ended = len(self._finished) >= learner_count(self.plan)
