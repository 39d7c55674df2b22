"""What a camera's owner can do to a run, from the dashboard or the command line."""

import shutil
from typing import Literal

from sightloop.adapter import gallery
from sightloop.adapter.buffer import ReplayBuffer, forget_deleted
from sightloop.adapter.controls import change_controls, read_controls, roll_back
from sightloop.adapter.rounds import repeat_rounds
from sightloop.models.history import History
from sightloop.models.store import ModelStore
from sightloop.run import Camera, Run


def steer(
    run: Run,
    camera: Camera,
    version: int | Literal["previous"] | None = None,
    pinned: bool | None = None,
    paused: bool | None = None,
) -> str:
    """Changes what isn't None, and says how things then stand."""
    with run.transaction():
        if version is not None:
            roll_back(run, camera, None if version == "previous" else version, ModelStore(run, camera).versions())
        changes = {"pinned": pinned, "paused": paused}
        change_controls(run, camera, **{name: value for name, value in changes.items() if value is not None})
    controls, serving = read_controls(run, camera), History(run, camera).serving().version
    what = f"v{serving}" if serving else "the base"
    learning = "paused" if controls.paused else "on"
    return f"{camera.name}: {what} serves{', pinned' * controls.pinned}; learning is {learning}"


def correct(run: Run, camera: Camera, batch: int, track: int, rejected: bool) -> None:
    with run.transaction():
        (gallery.reject if rejected else gallery.unreject)(run, camera, batch, track)
        repeat_rounds(run, camera)


def erase_pictures(run: Run, camera: Camera, clips: bool) -> bool:
    """False if copies may be left in the write-ahead log."""
    with run.transaction():
        ReplayBuffer(run, camera).erase()
        if clips:
            run.db.execute("DELETE FROM clips WHERE camera = ?", (camera.id,))
    if clips and (folder := run.folder / "clips" / str(camera.id)).exists():
        shutil.rmtree(folder)
    return forget_deleted(run)
