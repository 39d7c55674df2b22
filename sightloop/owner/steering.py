"""What a camera's owner can do to a run, from the dashboard or the command line."""

import math
from typing import Any, Literal

from sightloop.core.deployment import Deployment, version_name
from sightloop.core.errors import InputError
from sightloop.core.verdict import Outcome, Verdict
from sightloop.owner.gallery import rejection_of
from sightloop.storage.buffer import ReplayBuffer, forget_deleted
from sightloop.storage.clips import delete_forgotten_clips, forget_clips
from sightloop.storage.controls import add_rejection, change_controls, read_controls, remove_rejection
from sightloop.storage.events import delete_events
from sightloop.storage.history import History
from sightloop.storage.records import RECORDS, freeing_room
from sightloop.storage.recovery import delete_damaged_records
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Camera, Run
from sightloop.storage.versions import ModelStore
from sightloop.stream.changes import announce_change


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
    announce_change(run, camera)
    controls, serving = read_controls(run, camera), History(run, camera).serving().version
    what = version_name(serving)
    learning = "paused" if controls.paused else "on"
    return f"{camera.name}: {what} serves{', pinned' if controls.pinned else ''}; learning is {learning}"


def correct(run: Run, camera: Camera, batch: int, track: int, rejected: bool) -> None:
    with run.transaction():
        if rejected:
            add_rejection(run, camera, rejection_of(run, camera, batch, track))
        else:
            remove_rejection(run, camera, batch, track)
        RoundLog(run, camera).repeat()
    announce_change(run, camera)


def copy_controls(run: Run, camera: Camera, **controls: Any) -> None:
    """Take up what the owner has decided in another run."""
    own = read_controls(run, camera)
    if all(getattr(own, name) == value for name, value in controls.items()):
        return
    if controls["erasures"] > own.erasures:
        erase_pictures(run, camera, clips=False)
    with run.transaction():
        change_controls(run, camera, **controls | {"erasures": max(controls["erasures"], own.erasures)})
    announce_change(run, camera)


def erase_pictures(run: Run, camera: Camera, clips: bool) -> bool:
    """False if copies may be left in the write-ahead log. Damaged records go too, since they hold pictures."""
    delete_damaged_records(run.folder, math.inf)
    with freeing_room(run.db, run.folder / RECORDS), run.transaction():
        ReplayBuffer(run, camera).erase()
        delete_events(run, camera, math.inf)
        change_controls(run, camera, erasures=read_controls(run, camera).erasures + 1)
        if clips:
            forget_clips(run, camera)
    if clips:
        delete_forgotten_clips(run, camera)
    announce_change(run, camera)
    return forget_deleted(run)


def roll_back(run: Run, camera: Camera, version: int | None, stored: list[int]) -> Deployment:
    """Serve as when a version last did, 0 being the base; by default the one before. Call within a transaction."""
    history = History(run, camera)
    whole = [swap.deployment for swap in history.swaps() if swap.deployment.versions <= set(stored)]
    deployments = {0: Deployment()} | {deployment.version: deployment for deployment in whole}
    if version is None:
        version = max((each for each in deployments if each < history.serving().version), default=None)
        if version is None:
            raise InputError("the base serves already, so there is nothing to roll back")
    if version not in deployments:
        raise InputError(f"v{version} never served or is no longer stored; there are: {sorted(deployments)}")
    if deployments[version] != history.serving():
        history.record(deployments[version], Verdict(Outcome.CHOSEN, version))
    return deployments[version]
