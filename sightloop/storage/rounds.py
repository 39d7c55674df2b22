"""Rounds of training: those that wait, the verdicts of those that are done, and the gate's estimates."""

import json
import time
from collections.abc import Collection
from dataclasses import dataclass

import msgspec

from sightloop.core.verdict import Verdict
from sightloop.storage.run import Camera, Run
from sightloop.storage.schema import NO_LIMIT, read_verdict


@dataclass(frozen=True)
class Round:
    number: int
    """Also the number of the version that it makes."""
    camera: Camera
    method: str
    is_long: bool
    """The video has ended, or a new camera has yielded its first keyframes, so it is worth training for longer."""


@dataclass(frozen=True)
class FinishedRound:
    number: int
    method: str
    verdict: Verdict
    time: float | None
    """When it ended, in Unix time. Formats before 7 didn't store it."""


@dataclass(frozen=True)
class Estimate:
    """AP50 in percent on mined labels, after a round."""

    seconds: float
    version: int
    base: float
    best: float


class RoundLog:
    """One camera's rounds."""

    def __init__(self, run: Run, camera: Camera) -> None:
        self._run, self._db, self._camera = run, run.db, camera

    def request(self, method: str, keyframes: int, is_long: bool) -> None:
        query = "INSERT INTO rounds (camera, method, keyframes, last) VALUES (?, ?, ?, ?)"
        self._db.execute(query, (self._camera.id, method, keyframes, is_long))

    def repeat(self) -> None:
        """Asks again for each method's latest round, since the labels have changed."""
        self._db.execute(
            "INSERT INTO rounds (camera, method, keyframes, last) "
            "SELECT camera, method, max(keyframes), 0 FROM rounds WHERE camera = ? GROUP BY method",
            (self._camera.id,),
        )

    def latest_request(self, method: str | None) -> tuple[int, bool]:
        """The keyframes at the latest round, of any method if none is given, and whether it was a long one."""
        # Without the limit, an open cursor would pin an old snapshot, and the next write could fail.
        query = (
            "SELECT keyframes, last FROM rounds WHERE camera = ? AND method = coalesce(?, method) "
            "ORDER BY id DESC LIMIT 1"
        )
        return self._db.execute(query, (self._camera.id, method)).fetchone() or (0, True)

    def had_long_round(self) -> bool:
        return bool(
            self._db.execute("SELECT 1 FROM rounds WHERE camera = ? AND last LIMIT 1", (self._camera.id,)).fetchone()
        )

    def has_waiting_round(self) -> bool:
        query = "SELECT 1 FROM rounds WHERE camera = ? AND verdict IS NULL LIMIT 1"
        return bool(self._db.execute(query, (self._camera.id,)).fetchone())

    def finish(self, round: Round, verdict: Verdict) -> None:
        """The rounds of its method that waited with it get the same verdict."""
        query = "UPDATE rounds SET verdict = ? WHERE camera = ? AND method = ? AND id <= ? AND verdict IS NULL"
        self._db.execute(query, (msgspec.json.encode(verdict).decode(), self._camera.id, round.method, round.number))
        self._record_time(round.number)

    def add_imported(self, number: int, method: str, verdict: Verdict) -> int:
        """A finished round for a version that another run trained. Returns its number: that one, if it is free."""
        is_taken = self._db.execute("SELECT 1 FROM rounds WHERE id = ?", (number,)).fetchone()
        row = None if is_taken else number, self._camera.id, method, msgspec.json.encode(verdict).decode()
        number = self._db.execute("INSERT INTO rounds VALUES (?, ?, ?, 0, 0, ?)", row).lastrowid or 0
        self._record_time(number)
        return number

    def _record_time(self, number: int) -> None:
        self._db.execute("REPLACE INTO round_times VALUES (?, ?)", (number, time.time()))

    def amend(self, number: int, verdict: Verdict) -> None:
        self._db.execute("UPDATE rounds SET verdict = ? WHERE id = ?", (msgspec.json.encode(verdict).decode(), number))

    def last_verdict(self) -> Verdict | None:
        query = "SELECT verdict FROM rounds WHERE camera = ? AND verdict IS NOT NULL ORDER BY id DESC LIMIT 1"
        row = self._db.execute(query, (self._camera.id,)).fetchone()
        return read_verdict(row[0]) if row else None

    def finished(self, most: int = NO_LIMIT, also: Collection[int] = ()) -> list[FinishedRound]:
        """Newest first: the latest so many, and those numbered in `also`. Rounds that waited together are one."""
        rows = self._db.execute(
            "SELECT max(id), method, verdict, time FROM rounds LEFT JOIN round_times ON round = id "
            "WHERE verdict IS NOT NULL AND id IN ("
            "SELECT value FROM json_each(?) UNION ALL "
            "SELECT * FROM (SELECT id FROM rounds WHERE camera = ? ORDER BY id DESC LIMIT ?)) "
            "GROUP BY method, verdict ORDER BY 1 DESC",
            (json.dumps(list(also)), self._camera.id, most),
        )
        return [FinishedRound(number, method, read_verdict(verdict), ended) for number, method, verdict, ended in rows]

    def record_estimate(self, version: int, base: float, best: float) -> None:
        row = version, self._camera.id, self._run.seconds, base, best
        self._db.execute("INSERT OR IGNORE INTO estimates VALUES (?, ?, ?, ?, ?)", row)

    def estimates(self, most: int) -> list[Estimate]:
        """The latest, oldest first."""
        query = "SELECT seconds, round, base, best FROM estimates WHERE camera = ? ORDER BY round DESC LIMIT ?"
        return [Estimate(*row) for row in self._db.execute(query, (self._camera.id, most))][::-1]

    def estimate(self, version: int) -> tuple[float, float] | None:
        """The base's and the best's, after that version's round."""
        return self._db.execute("SELECT base, best FROM estimates WHERE round = ?", (version,)).fetchone()


def waiting_rounds(run: Run) -> list[Round]:
    """The camera and method that have waited longest come first. Each one's waiting rounds are one."""
    query = (
        "SELECT max(id), camera, method, max(last) FROM rounds WHERE verdict IS NULL "
        "GROUP BY camera, method ORDER BY min(id)"
    )
    rows = run.db.execute(query).fetchall()
    return [
        Round(number, run.camera_with_id(camera), method, bool(is_long)) for number, camera, method, is_long in rows
    ]
