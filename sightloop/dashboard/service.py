"""What the dashboard knows of the service that it is part of."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fastapi import HTTPException

from sightloop.service.messages import Snapshot, State
from sightloop.storage.run import Camera, Run


@dataclass(frozen=True)
class Service:
    folder: Path
    mode: str
    """`watching`, `replaying`, `teaching` or `stopped`."""
    state: Callable[[], State | None]
    ask_snapshot: Callable[[Camera, bool], Snapshot | None]
    given: int | None = None
    """The camera whose held-out clip was given as files."""
    near: frozenset[int] = frozenset()
    """The cameras that are live on this machine."""

    @contextmanager
    def camera(self, id: int) -> Iterator[tuple[Run, Camera]]:
        with Run(self.folder) as run:
            try:
                camera = run.camera_with_id(id)
            except LookupError, OverflowError:
                raise HTTPException(404, "there is no such camera") from None
            yield run, camera
