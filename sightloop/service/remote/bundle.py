"""What serves a camera, packed to go from one run to another that shares no disk with it."""

import hashlib
import re
import tempfile
from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from sightloop.config import Settings
from sightloop.core.deployment import Deployment
from sightloop.storage.checkpoints import DamagedCheckpoint, read_checkpoint
from sightloop.storage.controls import read_controls
from sightloop.storage.history import History
from sightloop.storage.run import Camera, Run
from sightloop.storage.versions import ModelStore


class ModelBundle(Struct):
    swap: int
    """The sender's entry in its history."""
    deployment: Deployment
    reason: str
    versions: dict[int, tuple[bytes, str]]
    """Each file, with its SHA-256."""
    background: bytes | None
    estimate: tuple[float, float] | None


def latest_swap(run: Run, camera: Camera) -> int:
    """0 while the base has always served, which is no news to anyone."""
    count, latest = run.db.execute("SELECT count(*), max(id) FROM history WHERE camera = ?", (camera.id,)).fetchone()
    return latest if count > 1 else 0


def pack(run: Run, camera: Camera, known: int) -> ModelBundle | None:
    """None if the receiver has the latest swap, or if a version of it is missing here."""
    if latest_swap(run, camera) in (0, known):
        return None
    swap, store = History(run, camera).swaps()[-1], ModelStore(run, camera)
    try:
        files = {version: store.path(version).read_bytes() for version in swap.deployment.versions}
    except FileNotFoundError:
        return None
    (background,) = run.db.execute("SELECT background FROM cameras WHERE id = ?", (camera.id,)).fetchone()
    estimate = run.db.execute("SELECT base, best FROM estimates WHERE round = ?", (swap.deployment.version,)).fetchone()
    versions = {version: (content, hashlib.sha256(content).hexdigest()) for version, content in files.items()}
    return ModelBundle(swap.id, swap.deployment, swap.reason, versions, background, estimate)


def unpack(run: Run, camera: Camera, bundle: ModelBundle, settings: Settings, obey_pin: bool = True) -> None:
    """Versions keep their numbers where those are free. Call within a transaction."""
    store, history, numbers = ModelStore(run, camera), History(run, camera), {0: 0}
    with tempfile.TemporaryDirectory(prefix="sightloop-") as scratch:
        for version, (content, checksum) in sorted(bundle.versions.items()):
            if hashlib.sha256(content).hexdigest() != checksum:
                raise DamagedCheckpoint(f"v{version} of {camera.name} was damaged on its way")
            (path := Path(scratch, "version")).write_bytes(content)
            checkpoint = read_checkpoint(path)
            if not (number := store.find(path)):
                free = not run.db.execute("SELECT 1 FROM rounds WHERE id = ?", (version,)).fetchone()
                row = version if free else None, camera.id, checkpoint.method
                number = run.db.execute("INSERT INTO rounds VALUES (?, ?, ?, 0, 0, '')", row).lastrowid or 0
                # It has seen nothing of this run's buffer.
                store.save(number, replace(checkpoint, settings={**checkpoint.settings, "trained_until": 0}))
            numbers[version] = number
        deployment = Deployment(
            *(
                replace(policy, version=numbers[policy.version])
                for policy in (bundle.deployment.best, bundle.deployment.fast)
            )
        )
        reason = re.sub(r"\bv(\d+)", lambda match: f"v{numbers.get(int(match[1]), match[1])}", bundle.reason)
        run.db.execute("UPDATE rounds SET verdict = ? WHERE camera = ? AND verdict = ''", (reason, camera.id))
        run.db.execute(
            "UPDATE cameras SET background = coalesce(?, background) WHERE id = ?", (bundle.background, camera.id)
        )
        if bundle.estimate and deployment.version:
            row = deployment.version, camera.id, run.seconds, *bundle.estimate  # type: ignore[assignment]
            run.db.execute("INSERT OR IGNORE INTO estimates VALUES (?, ?, ?, ?, ?)", row)
        if deployment != history.serving() and not (obey_pin and read_controls(run, camera).pinned):
            history.record(run.seconds, deployment, reason)
    store.prune([swap.deployment for swap in history.swaps()], settings)
