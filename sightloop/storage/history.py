"""What has served a camera, in order. The last entry is what serves now, so it can always be read again."""

from dataclasses import dataclass

import msgspec

from sightloop.core.deployment import Deployment
from sightloop.storage.run import Camera, Run


@dataclass(frozen=True)
class Swap:
    id: int
    seconds: float
    deployment: Deployment
    reason: str


class History:
    def __init__(self, run: Run, camera: Camera) -> None:
        self._db, self._camera = run.db, camera.id

    def swaps(self) -> list[Swap]:
        rows = self._db.execute(
            "SELECT id, seconds, lineup, reason FROM history WHERE camera = ? ORDER BY id", (self._camera,)
        )
        return [Swap(id, at, msgspec.json.decode(deployment, type=Deployment), why) for id, at, deployment, why in rows]

    def serving(self) -> Deployment:
        row = self._db.execute(
            "SELECT lineup FROM history WHERE camera = ? ORDER BY id DESC LIMIT 1", (self._camera,)
        ).fetchone()
        return msgspec.json.decode(row[0], type=Deployment) if row else Deployment()

    def latest_change(self) -> int:
        """The latest entry's id, or 0 while the base has always served."""
        query = "SELECT id FROM history WHERE camera = ? ORDER BY id DESC LIMIT 2"
        rows = self._db.execute(query, (self._camera,)).fetchall()
        return rows[0][0] if len(rows) > 1 else 0

    def begin(self, seconds: float) -> None:
        """With the base, unless it has begun."""
        if not self.swaps():
            self.record(seconds, Deployment(), "the base")

    def record(self, seconds: float, deployment: Deployment, reason: str) -> None:
        self._db.execute(
            "INSERT INTO history (camera, seconds, lineup, reason) VALUES (?, ?, ?, ?)",
            (self._camera, seconds, msgspec.json.encode(deployment).decode(), reason),
        )
