"""What every worker process has: the plan, its sockets' addresses, and a line to the supervisor."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from sightloop.service.messages import Complaint, DetectRequest, Heartbeat, Report, SourceEnded
from sightloop.service.plan import Plan
from sightloop.serving.shared_detector import SharedDetector
from sightloop.serving.turns import Turns
from sightloop.storage.run import Camera
from sightloop.stream import transport
from sightloop.stream.changes import Changed

HEARTBEAT_SECONDS = 0.5
RECHECK_SECONDS = 10.0
"""A worker that hears of no change reads the records after this long anyway, in case a message was lost."""


def endpoint(sockets: Path, name: str) -> str:
    return f"ipc://{sockets / name}"


class Context:
    def __init__(self, name: str, plan: Plan, sockets: Path) -> None:
        self.name, self.plan, self.sockets = name, plan, sockets
        self._outboxes: list[transport.Outbox] = []
        self._supervisor = self.outbox("supervisor", depth=1000)
        self._last_heartbeat = 0.0

    def inbox(self, kind: object, depth: int) -> transport.Inbox:
        return transport.Inbox(endpoint(self.sockets, self.name), kind, depth)

    def outbox(self, worker: str, depth: int) -> transport.Outbox:
        """Open for as long as the process lives, because closing one drops what its receiver has yet to take."""
        self._outboxes.append(transport.Outbox(endpoint(self.sockets, worker), depth))
        return self._outboxes[-1]

    def learner_inbox(self) -> transport.Inbox:
        return self.inbox(SourceEnded | Changed, depth=16)

    def gpu_inbox(self, gpu: int) -> transport.Inbox:
        return transport.Inbox(endpoint(self.sockets, f"looks-{gpu}"), DetectRequest, depth=2)

    def gpu_outbox(self, camera: Camera) -> transport.Outbox:
        """To the process that owns that camera's GPU."""
        return transport.Outbox(endpoint(self.sockets, f"looks-{self.plan.gpu_of(camera)}"), depth=2)

    def base_outbox(self, camera: Camera) -> transport.Outbox:
        """To whichever process holds the base for that camera."""
        if self.plan.base_is_on_gpu:
            return self.gpu_outbox(camera)
        return transport.Outbox(self.plan.own_base or endpoint(self.sockets, "base"), depth=2)

    def shared_detector(self, name: str, camera: Camera, is_shared: bool = True) -> SharedDetector:
        """For one camera's turns with the detector of that name."""
        cameras = [feed.camera for feed in self.plan.feeds] if is_shared else [camera]
        path = self.sockets / f"turns-{name}-{cameras[0].id}"
        return SharedDetector(ThreadPoolExecutor(2), Turns(path, cameras.index(camera), len(cameras)))

    def scout_outbox(self) -> transport.Outbox:
        return transport.Outbox(endpoint(self.sockets, "scout"), depth=2)

    @property
    def scout_marker(self) -> Path:
        """It exists once the scout has been fetched."""
        return self.sockets / "scout.ready"

    def report(self, message: Report) -> None:
        """A live worker never waits, not even for a supervisor whose terminal is blocked."""
        self._supervisor.send(message, seconds=0 if self.plan.live else 5)

    def complain(self, text: str, exit_status: int = 0) -> None:
        """Tells the user. With an exit status, the command will end as only partly done."""
        self.report(Complaint(text, exit_status))

    def heartbeat(self, doing: str = "") -> bool:
        """Call often from the worker's own loop, so that a hang silences it. True if a heartbeat was due and sent."""
        if time.monotonic() - self._last_heartbeat < HEARTBEAT_SECONDS:
            return False
        self._last_heartbeat = time.monotonic()
        self._supervisor.send(Heartbeat(self.name, doing))
        return True

    def wait_for_message(self, inbox: transport.Inbox) -> Any:
        """None once it is time to check the records anyway."""
        until, message = time.monotonic() + RECHECK_SECONDS, None
        while message is None and time.monotonic() < until:
            self.heartbeat()
            message = inbox.receive(HEARTBEAT_SECONDS)
        return message

    def let_cameras_go_first(self, niceness: int = 0) -> None:
        """A waking thread of this worker then displaces no other. With no `niceness`, it still gets its fair share."""
        priority = os.getpriority(os.PRIO_PROCESS, 0) + niceness
        for thread in psutil.Process().threads():
            with suppress(OSError):
                os.sched_setscheduler(thread.id, os.SCHED_BATCH, os.sched_param(0))
                os.setpriority(os.PRIO_PROCESS, thread.id, priority)
