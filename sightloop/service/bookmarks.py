"""How far into each recording a camera has learned, so that a replay resumes and learns nothing twice."""

from sightloop.storage.run import Camera, Run


class Bookmarks:
    def __init__(self, run: Run, camera: Camera) -> None:
        self._db, self._camera = run.db, camera.id

    def next_frame(self, fingerprint: str) -> int | None:
        """None if the recording is finished."""
        row = self._db.execute(
            "SELECT next_frame, finished FROM recordings WHERE camera = ? AND fingerprint = ?",
            (self._camera, fingerprint),
        ).fetchone()
        next_frame, finished = row or (0, False)
        return None if finished else next_frame

    def move(self, fingerprint: str, next_frame: int | None) -> None:
        self._db.execute(
            "REPLACE INTO recordings VALUES (?, ?, ?, ?)",
            (self._camera, fingerprint, next_frame or 0, next_frame is None),
        )
        # The episode that brought it here is about to become the next batch.
        self._db.execute(
            "INSERT INTO places SELECT NULL, ?, coalesce(max(id), 0) + 1, ?, ? FROM batches",
            (self._camera, fingerprint, next_frame),
        )

    def places(self, batch: int | None = None) -> dict[str, int | None]:
        """Each recording's next frame, now or as it was when a batch was the latest."""
        if batch is None:
            query = "SELECT fingerprint, iif(finished, NULL, next_frame) FROM recordings WHERE camera = ?"
            return dict(self._db.execute(query, (self._camera,)))
        query = "SELECT fingerprint, next_frame FROM places WHERE camera = ? AND batch <= ? ORDER BY id"
        return dict(self._db.execute(query, (self._camera, batch)))
