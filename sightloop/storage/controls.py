"""What a camera's owner has decided. It is kept in the run's records, so any process can change it at any time."""

import shutil
from dataclasses import replace

import msgspec

from sightloop.core.codec import from_bytes
from sightloop.core.corrections import Controls, Corrections, Rejection
from sightloop.core.deployment import Deployment, version_name
from sightloop.core.errors import InputError
from sightloop.storage.history import History
from sightloop.storage.run import Camera, Run

LEAST_FREE_BYTES = 200_000_000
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
        history.record(run.seconds, deployments[version], f"you chose {version_name(version)}")
    return deployments[version]


def read_corrections(run: Run, camera: Camera) -> Corrections:
    rows = run.db.execute("SELECT content FROM rejections WHERE camera = ?", (camera.id,))
    return Corrections(read_controls(run, camera), [from_bytes(content, Rejection) for (content,) in rows])
