"""How far into each recording a camera has learned, so that a replay resumes and learns nothing twice."""

from sightloop.run import Camera, Run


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
