"""What a camera's owner can do to a run, from the dashboard or the command line."""

import math
from typing import Any, Literal

from sightloop.core.deployment import version_name
from sightloop.core.errors import Conflict
from sightloop.core.live_version import answering_version
from sightloop.core.tiers import Tier
from sightloop.owner.choosing import serve_held_back, serve_previous, serve_version
from sightloop.owner.gallery import rejection_of
from sightloop.storage.activity import read_tier
from sightloop.storage.buffer import ReplayBuffer, forget_deleted
from sightloop.storage.clips import delete_forgotten_clips, forget_clips
from sightloop.storage.controls import add_rejection, change_controls, read_controls, remove_rejection
from sightloop.storage.events import delete_events
from sightloop.storage.history import History
from sightloop.storage.records import RECORDS, freeing_room
from sightloop.storage.recovery import delete_damaged_records
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Camera, Run
from sightloop.stream.changes import announce_change


def steer(
    run: Run,
    camera: Camera,
    version: int | Literal["previous"] | None = None,
    pinned: bool | None = None,
    paused: bool | None = None,
    seen_change: int | None = None,
) -> str:
    """Changes what isn't None, and says how things then stand.

    `seen_change` is the history's `latest_change` as the owner saw it. If there has been a swap since, nothing is done.
    """
    with run.transaction():
        if seen_change not in (None, History(run, camera).latest_change()):
            raise Conflict("what serves has just changed, so nothing was done: look again")
        if version == "previous":
            serve_previous(run, camera)
        elif version is not None:
            serve_version(run, camera, version)
        changes = {"pinned": pinned, "paused": paused}
        _change_controls(run, camera, {name: value for name, value in changes.items() if value is not None})
    announce_change(run, camera)
    controls, deployment = read_controls(run, camera), History(run, camera).serving()
    answering = answering_version(deployment.policy(Tier.FAST if read_tier(run, camera) is Tier.FAST else Tier.BEST))
    pin, learning = ", pinned" if controls.pinned else "", "paused" if controls.paused else "on"
    return f"{camera.name}: {version_name(answering)} serves{pin}; learning is {learning}"


def _change_controls(run: Run, camera: Camera, changes: dict[str, Any]) -> None:
    if changes.get("pinned") is False and read_controls(run, camera).pinned:
        serve_held_back(run, camera)
    change_controls(run, camera, **changes)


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
        _change_controls(run, camera, controls | {"erasures": max(controls["erasures"], own.erasures)})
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
