"""One camera's episodes that wait to be labelled, and the count of what became of the others."""

import time
from dataclasses import dataclass

from sightloop.core.codec import from_checked_bytes, to_checked_bytes
from sightloop.core.episode import Episode
from sightloop.storage.run import Camera, Run


@dataclass(frozen=True)
class WaitingEpisode:
    """A stored episode, without its pictures."""

    id: int
    camera: Camera
    recorded_at: float
    """In Unix seconds."""
    usefulness: float
    keyframes: int
    bytes: int


@dataclass(frozen=True)
class EpisodeCounts:
    """Every episode that was recorded is in one of these."""

    waiting: int = 0
    labelled: int = 0
    """Or handed to a teacher on another machine."""
    dropped: int = 0
    """For lack of room, or by age, damage or erasure."""


class EpisodeStore:
    """Call the methods that change it within a transaction."""

    def __init__(self, run: Run, camera: Camera) -> None:
        self._db, self._camera = run.db, camera

    def add(self, episode: Episode, most_bytes: int) -> None:
        """Room is made by dropping the least useful of the older half."""
        content = to_checked_bytes(episode)
        waiting = self.waiting()
        while waiting and sum(each.bytes for each in waiting) + len(content) > most_bytes:
            older_half = waiting[: (len(waiting) + 1) // 2]
            least_useful = min(older_half, key=lambda each: each.usefulness)
            self.drop(least_useful)
            waiting.remove(least_useful)
        self._db.execute(
            "INSERT INTO episodes (camera, recorded_at, usefulness, keyframes, content) VALUES (?, ?, ?, ?, ?)",
            (self._camera.id, time.time(), episode.usefulness, episode.keyframes, content),
        )

    def waiting(self) -> list[WaitingEpisode]:
        """Oldest first."""
        rows = self._db.execute(
            "SELECT id, recorded_at, usefulness, keyframes, length(content) FROM episodes WHERE camera = ? ORDER BY id",
            (self._camera.id,),
        )
        return [WaitingEpisode(id, self._camera, *about) for id, *about in rows]

    def most_useful(self) -> WaitingEpisode | None:
        return max(self.waiting(), key=lambda each: each.usefulness, default=None)

    def waiting_keyframes(self) -> int:
        return sum(each.keyframes for each in self.waiting())

    def read(self, waiting: WaitingEpisode) -> Episode | None:
        """None if it is damaged, or has been dropped meanwhile."""
        row = self._db.execute("SELECT content FROM episodes WHERE id = ?", (waiting.id,)).fetchone()
        return from_checked_bytes(row[0], Episode) if row else None

    def mark_labelled(self, waiting: WaitingEpisode) -> bool:
        """Deletes it. False if it has been dropped meanwhile, and then nothing may be kept of it."""
        deleted = self._delete(waiting)
        self._count(labelled=deleted)
        return bool(deleted)

    def mark_sent(self, waiting: WaitingEpisode) -> None:
        """As `mark_labelled`, when another machine keeps the labels. Its keyframes count towards the camera's."""
        if self.mark_labelled(waiting):
            query = "UPDATE cameras SET keyframes = keyframes + ? WHERE id = ?"
            self._db.execute(query, (waiting.keyframes, self._camera.id))

    def drop(self, waiting: WaitingEpisode) -> None:
        self._count(dropped=self._delete(waiting))

    def drop_older_than(self, moment: float) -> int:
        """Returns how many were recorded before that Unix time."""
        old = [each for each in self.waiting() if each.recorded_at < moment]
        for each in old:
            self.drop(each)
        return len(old)

    def count_unstored(self, episodes: int) -> None:
        """For those that were lost before they could be added."""
        self._count(dropped=episodes)

    def counts(self) -> EpisodeCounts:
        query = "SELECT labelled, dropped FROM episode_counts WHERE camera = ?"
        labelled, dropped = self._db.execute(query, (self._camera.id,)).fetchone() or (0, 0)
        return EpisodeCounts(len(self.waiting()), labelled, dropped)

    def _delete(self, waiting: WaitingEpisode) -> int:
        return self._db.execute("DELETE FROM episodes WHERE id = ?", (waiting.id,)).rowcount

    def _count(self, labelled: int = 0, dropped: int = 0) -> None:
        self._db.execute(
            "INSERT INTO episode_counts VALUES (?, ?, ?) ON CONFLICT (camera) "
            "DO UPDATE SET labelled = labelled + excluded.labelled, dropped = dropped + excluded.dropped",
            (self._camera.id, labelled, dropped),
        )
