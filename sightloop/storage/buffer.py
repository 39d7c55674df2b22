"""The replay buffer: compressed frames with their regions, in the run's records, bounded in size."""

import functools
import time
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from sightloop.core.batch import Batch
from sightloop.core.codec import from_checked_bytes, to_checked_bytes
from sightloop.core.corrections import Corrections
from sightloop.storage.controls import read_corrections
from sightloop.storage.episodes import EpisodeStore
from sightloop.storage.events import delete_events
from sightloop.storage.recovery import delete_damaged_records
from sightloop.storage.run import Camera, Run


@dataclass(frozen=True)
class Entry:
    """A stored batch, without its pictures."""

    id: int
    position: int
    """How many keyframes the camera had yielded, these included."""
    keyframes: int
    frames: int
    objects: int
    bytes: int


class ReplayBuffer:
    def __init__(self, run: Run, camera: Camera) -> None:
        self._db, self._camera = run.db, camera.id
        self._episodes = EpisodeStore(run, camera)
        self._corrections = functools.partial(read_corrections, run, camera)
        self.damaged: set[int] = set()

    def add(
        self, batch: Batch, most_bytes: int, recorded_at: float | None = None, spared: Collection[int] = ()
    ) -> None:
        """Call within a transaction. Its age counts from `recorded_at`, by default now. `spared` ids go last."""
        self._db.execute("UPDATE cameras SET keyframes = keyframes + ? WHERE id = ?", (batch.keyframes, self._camera))
        counts = self.keyframes, batch.keyframes, len(batch.examples), batch.objects
        added = self._db.execute(
            "INSERT INTO batches (camera, position, keyframes, frames, objects, content) VALUES (?, ?, ?, ?, ?, ?)",
            (self._camera, *counts, to_checked_bytes(batch)),
        )
        self._db.execute("REPLACE INTO ages VALUES (?, ?)", (added.lastrowid, recorded_at or time.time()))
        entries = self.entries()
        while len(entries) > 1 and sum(entry.bytes for entry in entries) > most_bytes:
            self._db.execute("DELETE FROM batches WHERE id = ?", (entries.pop(_most_redundant(entries, spared)).id,))

    def erase(self) -> None:
        """Every picture, the episodes and the background too. Call within a transaction, and then `forget_deleted`."""
        self._episodes.drop_older_than(np.inf)
        self._db.execute("DELETE FROM batches WHERE camera = ?", (self._camera,))
        self._db.execute("UPDATE cameras SET background = NULL WHERE id = ?", (self._camera,))

    @property
    def keyframes(self) -> int:
        """All that were ever labelled, evicted ones too."""
        return self._db.execute("SELECT keyframes FROM cameras WHERE id = ?", (self._camera,)).fetchone()[0]

    def set_keyframes(self, count: int) -> None:
        """For a camera whose episodes are labelled on another machine."""
        self._db.execute("UPDATE cameras SET keyframes = ? WHERE id = ?", (count, self._camera))

    def entries(self) -> list[Entry]:
        """Oldest first."""
        rows = self._db.execute(
            "SELECT id, position, keyframes, frames, objects, length(content) FROM batches "
            "WHERE camera = ? ORDER BY id",
            (self._camera,),
        )
        return [Entry(*row) for row in rows]

    def read(self, entries: list[Entry]) -> list[Batch]:
        """As the owner has corrected them. It leaves out what is damaged, or has been evicted meanwhile."""
        batches, corrections = [], self._corrections()
        for entry in entries:
            row = self._db.execute("SELECT content FROM batches WHERE id = ?", (entry.id,)).fetchone()
            batch = from_checked_bytes(row[0], Batch) if row else None
            if row and not batch:
                self.damaged.add(entry.id)
            elif batch:
                batches.append(_corrected(batch, entry.id, corrections) if corrections else batch)
        return batches

    def drop_damaged(self) -> int:
        """How many of those that were read were."""
        self._db.executemany("DELETE FROM batches WHERE id = ?", [(id,) for id in self.damaged])
        return len(self.damaged)

    def set_background(self, jpeg: bytes) -> None:
        self._db.execute("UPDATE cameras SET background = ? WHERE id = ?", (jpeg, self._camera))

    def background(self) -> bytes | None:
        """The empty scene behind the newest labelled episode, as a JPEG."""
        return self._db.execute("SELECT background FROM cameras WHERE id = ?", (self._camera,)).fetchone()[0]


def expire(run: Run, days: float) -> None:
    """Deletes every camera's older batches, episodes and events. Batches with no age yet count from now."""
    moment = time.time() - days * 86400
    delete_damaged_records(run.folder, moment)
    with run.transaction():
        run.db.execute("INSERT OR IGNORE INTO ages SELECT id, ? FROM batches", (time.time(),))
        old = "SELECT batch FROM ages WHERE stored < ?"
        deleted = run.db.execute(f"DELETE FROM batches WHERE id IN ({old})", (moment,)).rowcount
        deleted += sum(EpisodeStore(run, camera).drop_older_than(moment) for camera in run.cameras())
        deleted += sum(delete_events(run, camera, moment) for camera in run.cameras())
        run.db.execute("DELETE FROM ages WHERE batch NOT IN (SELECT id FROM batches)")
    if deleted:
        forget_deleted(run)


def forget_deleted(run: Run) -> bool:
    """Empties the write-ahead log, which still holds them. False if a reader was in the way."""
    return not run.db.execute("PRAGMA main.wal_checkpoint(TRUNCATE)").fetchone()[0]


def _corrected(batch: Batch, id: int, corrections: Corrections) -> Batch:
    examples = (
        replace(each, regions=corrections.correct(each.regions, each.size, each.jpeg, id)) for each in batch.examples
    )
    return replace(batch, examples=tuple(examples))


def _most_redundant(entries: list[Entry], spared: Collection[int]) -> int:
    """Thins the past instead of forgetting it: what goes is closest to its neighbours for its age, empty ones first."""
    if len(entries) < 3:
        return 0
    positions = np.array([entry.position for entry in entries])
    worth = (positions[2:] - positions[:-2]) / np.sqrt(positions[-1] - positions[1:-1] + 1)
    worth *= [1 if entry.objects else 0.25 for entry in entries[1:-1]]
    worth[[entry.id in spared and entry.objects > 0 for entry in entries[1:-1]]] = np.inf
    return 1 + int(np.argmin(worth))
