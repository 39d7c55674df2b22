"""Recordings, known by their fingerprints: how far each has been learned, and which are held out for good."""

from collections.abc import Iterable

from sightloop.core.errors import InputError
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


def held_out(run: Run) -> set[str]:
    """Their fingerprints."""
    return {each for (each,) in run.db.execute("SELECT fingerprint FROM takes WHERE held_out")}


def may_learn(run: Run, fingerprint: str) -> bool:
    """If so, the recording counts as learned from."""
    run.db.execute("INSERT OR IGNORE INTO takes VALUES (?, 0)", (fingerprint,))
    return not run.db.execute("SELECT held_out FROM takes WHERE fingerprint = ?", (fingerprint,)).fetchone()[0]


def keep_out(run: Run, fingerprint: str, name: object) -> None:
    """Marks a recording as held out. `name` is for the error if it has been learned. Call within a transaction."""
    learned = "SELECT fingerprint FROM takes WHERE NOT held_out UNION SELECT fingerprint FROM recordings"
    if run.db.execute(f"SELECT ? IN ({learned})", (fingerprint,)).fetchone()[0]:
        raise InputError(f"the run has already learned from {name}, so it can't be held out")
    mark_held_out(run, [fingerprint])


def mark_held_out(run: Run, fingerprints: Iterable[str]) -> None:
    run.db.executemany("REPLACE INTO takes VALUES (?, 1)", [(each,) for each in fingerprints])
