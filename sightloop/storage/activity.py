"""What a run's processes are doing, kept in its records so that `status` can tell from outside."""

import time
from dataclasses import dataclass
from typing import Literal

import msgspec

from sightloop.core.live_version import LiveVersion
from sightloop.core.tiers import Tier
from sightloop.storage.run import Camera, Run

_VALID_SECONDS = 60.0
"""A learner that has been silent for longer is taken to have been killed."""


@dataclass(frozen=True)
class Activity:
    """The learner's present step, and its recent pace. The paces start as guesses for an ordinary processor."""

    step: Literal["waiting", "labelling", "training", "judging", "remote"] = "waiting"
    camera: int | None = None
    share: float = 0.0
    """Of the training, from 0 to 1."""
    seconds_left: float = 0.0
    """Of the round."""
    keyframe_seconds: float = 0.5
    round_seconds: float = 30.0
    """For an ordinary round."""
    live: bool = True
    """False in a replay, which never waits for its video."""


def record_activity(run: Run, activity: Activity) -> None:
    run.db.execute("REPLACE INTO activity VALUES (0, ?, ?)", (time.time(), msgspec.json.encode(activity).decode()))


def clear_activity(run: Run) -> None:
    run.db.execute("DELETE FROM activity")


def read_activity(run: Run) -> Activity | None:
    """None if nothing is learning."""
    row = run.db.execute("SELECT content FROM activity WHERE time > ?", (time.time() - _VALID_SECONDS,)).fetchone()
    return msgspec.json.decode(row[0], type=Activity) if row else None


def record_tier(run: Run, camera: Camera, tier: Tier) -> None:
    run.db.execute("REPLACE INTO live_tiers VALUES (?, ?)", (camera.id, tier.value))


def read_tier(run: Run, camera: Camera) -> Tier:
    """The tier that answers the camera's live frames, or last did. For one that was never watched, the default."""
    row = run.db.execute("SELECT tier FROM live_tiers WHERE camera = ?", (camera.id,)).fetchone()
    return Tier(row[0]) if row else Tier.BEST


@dataclass(frozen=True)
class LiveVersionRecord:
    supervisor: str
    """The address of the one that recorded it."""
    live: LiveVersion


def record_live_version(run: Run, camera: Camera, record: LiveVersionRecord) -> None:
    row = camera.id, record.supervisor, msgspec.json.encode(record.live).decode()
    run.db.execute("REPLACE INTO live_versions VALUES (?, ?, ?)", row)


def read_live_version(run: Run, camera: Camera) -> LiveVersionRecord | None:
    """None for a camera that was never watched."""
    row = run.db.execute("SELECT supervisor, content FROM live_versions WHERE camera = ?", (camera.id,)).fetchone()
    return LiveVersionRecord(row[0], msgspec.json.decode(row[1], type=LiveVersion)) if row else None


def record_supervisor_address(run: Run, address: str) -> None:
    run.db.execute("REPLACE INTO supervisor VALUES (0, ?)", (address,))


def read_supervisor_address(run: Run) -> str | None:
    """Where the latest supervisor took messages. It may have ended since."""
    return run.db.execute("SELECT max(address) FROM supervisor").fetchone()[0]
