"""Every camera's events, with the best snapshot of each track, and how far each receiver has got."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec import Struct, field

from sightloop.core.events import Event, Kind
from sightloop.storage.run import Camera, Run
from sightloop.storage.schema import NO_LIMIT

_ROW_BYTES = 120
"""About what an event takes, with its indices."""
_COLUMNS = "events.id, cameras.name, time, event, track, class, zone, line, direction, seconds"
_JOINED = "events JOIN cameras ON cameras.id = camera"


class StoredEvent(Struct, frozen=True, omit_defaults=True):
    id: int
    """It only ever rises, so a receiver can tell a repeat. 0 if it couldn't be stored."""
    camera: str
    time: float
    event: Kind
    track: int
    name: str = field(name="class")
    zone: str | None = None
    line: str | None = None
    direction: str | None = None
    seconds: float | None = None


class Count(Struct, frozen=True):
    hour: str
    """When it began, in this machine's time zone."""
    camera: str
    event: Kind
    name: str = field(name="class")
    zone: str | None
    line: str | None
    direction: str | None
    count: int
    seconds: float | None
    """Of `left`: the time that they had spent in the zone, in all."""


@dataclass(frozen=True)
class Selection:
    """Which events. None is any."""

    camera: int | None = None
    since: float | None = None
    until: float | None = None
    event: str | None = None
    name: str | None = None
    area: str | None = None
    after: int | None = None
    before: int | None = None
    """Both are ids."""

    def condition(self) -> tuple[str, list[object]]:
        tests = {
            "camera = ?": self.camera,
            "time >= ?": self.since,
            "time < ?": self.until,
            "event = ?": self.event,
            "class = ?": self.name,
            "coalesce(zone, line) = ?": self.area,
            "events.id > ?": self.after,
            "events.id < ?": self.before,
        }
        given = {test: value for test, value in tests.items() if value is not None}
        return " AND ".join(given) or "true", list(given.values())


def add_events(run: Run, camera: Camera, time: float, events: Sequence[Event], jpegs: Mapping[int, bytes]) -> None:
    """`jpegs` replace their tracks' snapshots. Call within a transaction."""
    rows = [(camera.id, time, e.event, e.track, e.name, e.zone, e.line, e.direction, e.seconds) for e in events]
    run.db.executemany("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    snapshots = [(camera.id, track, time, jpeg) for track, jpeg in jpegs.items()]
    run.db.executemany("REPLACE INTO snapshots VALUES (?, ?, ?, ?)", snapshots)


def read_events(
    run: Run, selection: Selection, most: int = NO_LIMIT, newest_first: bool = False
) -> Iterator[StoredEvent]:
    condition, values = selection.condition()
    order = "DESC" if newest_first else "ASC"
    query = f"SELECT {_COLUMNS} FROM {_JOINED} WHERE {condition} ORDER BY events.id {order} LIMIT ?"
    return (StoredEvent(*row) for row in run.db.execute(query, (*values, most)))


def count_events(run: Run, selection: Selection) -> list[Count]:
    condition, values = selection.condition()
    query = (
        "SELECT strftime('%Y-%m-%dT%H:00', time, 'unixepoch', 'localtime'), cameras.name, event, class, zone, line, "
        f"direction, count(*), round(sum(seconds), 1) FROM {_JOINED} WHERE event != 'ended' AND {condition} "
        "GROUP BY 1, 2, 3, 4, 5, 6, 7"
    )
    return [Count(*row) for row in run.db.execute(query, values)]


def unended_events(run: Run, camera: Camera) -> list[StoredEvent]:
    """All those of the camera's tracks that have no `ended`, oldest first."""
    query = (
        f"SELECT {_COLUMNS} FROM {_JOINED} WHERE camera = ?1 AND track NOT IN "
        "(SELECT track FROM events WHERE camera = ?1 AND event = 'ended') ORDER BY events.id"
    )
    return [StoredEvent(*row) for row in run.db.execute(query, (camera.id,))]


def read_snapshot(run: Run, camera: Camera, track: int) -> bytes | None:
    query = "SELECT max(jpeg) FROM snapshots WHERE camera = ? AND track = ?"
    return run.db.execute(query, (camera.id, track)).fetchone()[0]


def delete_events(run: Run, camera: Camera, before: float) -> int:
    """With their snapshots. Returns how many rows went."""
    queries = (f"DELETE FROM {table} WHERE camera = ? AND time < ?" for table in ("events", "snapshots"))
    return sum(run.db.execute(query, (camera.id, before)).rowcount for query in queries)


def trim_events(run: Run, camera: Camera, most_bytes: int) -> None:
    """Snapshots and events each get half, so that counts go much further back than pictures."""
    run.db.execute(
        "DELETE FROM snapshots WHERE rowid IN (SELECT id FROM (SELECT rowid AS id, "
        "sum(length(jpeg)) OVER (ORDER BY time DESC, rowid DESC) AS total FROM snapshots WHERE camera = ?) "
        "WHERE total > ?)",
        (camera.id, most_bytes // 2),
    )
    run.db.execute(
        "DELETE FROM events WHERE id IN (SELECT id FROM events WHERE camera = ? ORDER BY time DESC LIMIT -1 OFFSET ?)",
        (camera.id, most_bytes // 2 // _ROW_BYTES),
    )


def set_receivers(run: Run, names: Collection[str]) -> None:
    """A new one starts with the next event, and is spared what happened while it wasn't asked for."""
    marks = ", ".join("?" * len(names))
    run.db.execute(f"DELETE FROM deliveries WHERE receiver NOT IN ({marks})", list(names))
    for name in names:
        run.db.execute("INSERT OR IGNORE INTO deliveries SELECT ?, coalesce(max(id), 0) FROM events", (name,))


def last_delivered(run: Run, receiver: str) -> int:
    query = "SELECT coalesce(max(event), (SELECT max(id) FROM events), 0) FROM deliveries WHERE receiver = ?"
    return run.db.execute(query, (receiver,)).fetchone()[0]


def record_delivery(run: Run, receiver: str, event: int) -> None:
    run.db.execute("REPLACE INTO deliveries VALUES (?, ?)", (receiver, event))
