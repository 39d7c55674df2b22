"""What the dashboard knows of the service that runs on its run, whichever command started that."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from fastapi import HTTPException

from sightloop.service.messages import AskState, Snapshot, SnapshotRequest, State
from sightloop.service.roster import camera_worker
from sightloop.storage.run import Camera, Run
from sightloop.stream.changes import running_supervisor
from sightloop.stream.transport import Outbox, is_listening

_STATE_SECONDS, _SNAPSHOT_SECONDS = 2.0, 1.0


@dataclass(frozen=True)
class Service:
    folder: Path
    own_supervisor: str = ""
    """The address of the one that started the dashboard. Another may have the run."""

    @contextmanager
    def camera(self, id: int) -> Iterator[tuple[Run, Camera]]:
        with Run(self.folder) as run:
            try:
                camera = run.camera_with_id(id)
            except LookupError, OverflowError:
                raise HTTPException(404, "there is no such camera") from None
            yield run, camera

    def state(self, run: Run) -> State | None:
        """None if the supervisor doesn't answer."""
        if not (address := self._supervisor(run)):
            return State({}, {})
        with closing(Outbox(address)) as outbox:
            return outbox.ask(AskState(), State, _STATE_SECONDS)

    def snapshot(self, run: Run, camera: Camera, request: SnapshotRequest) -> Snapshot | None:
        """None if the camera has no process on this machine, or that doesn't answer."""
        if not self.is_near(run, camera):
            return None
        with closing(Outbox(self._address_of(run, camera))) as outbox:
            return outbox.ask(request, Snapshot, _SNAPSHOT_SECONDS)

    def is_near(self, run: Run, camera: Camera) -> bool:
        """Whether the camera is being watched on this machine."""
        return is_listening(self._address_of(run, camera))

    def _supervisor(self, run: Run) -> str:
        return running_supervisor(run) or self.own_supervisor

    def _address_of(self, run: Run, camera: Camera) -> str:
        """A worker's socket lies beside its supervisor's."""
        sockets, _, _ = self._supervisor(run).rpartition("/")
        return f"{sockets}/{camera_worker(camera.id)}"
