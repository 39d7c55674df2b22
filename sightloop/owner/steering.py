"""What a camera's owner can do to a run, from the dashboard or the command line."""

import shutil
from typing import Any, Literal

from sightloop.adapter.rounds import repeat_rounds
from sightloop.core.deployment import version_name
from sightloop.owner import gallery
from sightloop.storage.buffer import ReplayBuffer, forget_deleted
from sightloop.storage.controls import change_controls, read_controls, roll_back
from sightloop.storage.history import History
from sightloop.storage.run import Camera, Run
from sightloop.storage.versions import ModelStore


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
    what = version_name(serving)
    learning = "paused" if controls.paused else "on"
    return f"{camera.name}: {what} serves{', pinned' * controls.pinned}; learning is {learning}"


def correct(run: Run, camera: Camera, batch: int, track: int, rejected: bool) -> None:
    with run.transaction():
        (gallery.reject if rejected else gallery.unreject)(run, camera, batch, track)
        repeat_rounds(run, camera)


def copy_controls(run: Run, camera: Camera, **controls: Any) -> None:
    """Take up what the owner has decided in another run."""
    own = read_controls(run, camera)
    if all(getattr(own, name) == value for name, value in controls.items()):
        return
    if controls["erasures"] > own.erasures:
        erase_pictures(run, camera, clips=False)
    with run.transaction():
        change_controls(run, camera, **controls | {"erasures": max(controls["erasures"], own.erasures)})


def erase_pictures(run: Run, camera: Camera, clips: bool) -> bool:
    """False if copies may be left in the write-ahead log."""
    with run.transaction():
        ReplayBuffer(run, camera).erase()
        change_controls(run, camera, erasures=read_controls(run, camera).erasures + 1)
        if clips:
            run.db.execute("DELETE FROM clips WHERE camera = ?", (camera.id,))
    if clips and (folder := run.folder_of("clips", camera)).exists():
        shutil.rmtree(folder)
    return forget_deleted(run)
