"""What a camera's owner has decided. It is kept in the run's records, so any process can change it at any time."""

import shutil
from dataclasses import replace

import msgspec

from sightloop.core.codec import from_bytes, to_bytes
from sightloop.core.corrections import Controls, Corrections, Rejection
from sightloop.core.errors import InputError
from sightloop.storage.run import Camera, Run

_MOST_REJECTIONS = 1000
LEAST_FREE_BYTES = 200_000_000
"""Learning pauses below this, which leaves room for a fine-tuned base to be written."""
DISK_IS_FULL = f"the disk has under {LEAST_FREE_BYTES // 10**6} MB free"


def read_controls(run: Run, camera: Camera) -> Controls:
    row = run.db.execute("SELECT content FROM controls WHERE camera = ?", (camera.id,)).fetchone()
    return msgspec.json.decode(row[0], type=Controls) if row else Controls()


def change_controls(run: Run, camera: Camera, **changes: object) -> None:
    """Call within a transaction."""
    content = msgspec.json.encode(replace(read_controls(run, camera), **changes))  # type: ignore[arg-type]
    run.db.execute("REPLACE INTO controls VALUES (?, ?)", (camera.id, content.decode()))


def why_not_learning(run: Run, camera: Camera) -> str | None:
    if read_controls(run, camera).paused:
        return "you paused it"
    return DISK_IS_FULL if shutil.disk_usage(run.folder).free < LEAST_FREE_BYTES else None


def read_corrections(run: Run, camera: Camera) -> Corrections:
    rows = run.db.execute("SELECT content FROM rejections WHERE camera = ?", (camera.id,))
    return Corrections(read_controls(run, camera), [from_bytes(content, Rejection) for (content,) in rows])


def add_rejection(run: Run, camera: Camera, rejection: Rejection) -> None:
    """Call within a transaction."""
    (count,) = run.db.execute("SELECT count(*) FROM rejections WHERE camera = ?", (camera.id,)).fetchone()
    if count >= _MOST_REJECTIONS:
        raise InputError(f"a camera keeps at most {_MOST_REJECTIONS} corrections; mask the area instead")
    row = camera.id, rejection.batch, rejection.track, to_bytes(rejection)
    run.db.execute("REPLACE INTO rejections VALUES (?, ?, ?, ?)", row)


def remove_rejection(run: Run, camera: Camera, batch: int, track: int) -> None:
    run.db.execute("DELETE FROM rejections WHERE camera = ? AND batch = ? AND track = ?", (camera.id, batch, track))
