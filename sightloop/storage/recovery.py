"""Noticing that a run's records are damaged, and going on from a small backup of what can't be learned again."""

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from sightloop.core.files import write_atomically
from sightloop.storage.checkpoints import method_of
from sightloop.storage.records import RECORDS, connect
from sightloop.storage.schema import FORMAT, migration_from

_BACKUP, _MARK, _DAMAGED = "backup.sqlite", "records-are-damaged", "damaged-"
_PICTURES = "batches", "episodes", "snapshots"
_EVENTS = "events", "deliveries"
"""Too many for the backup. They are taken from damaged records if they are whole there."""
_OF_PROCESSES = "activity", "live_versions", "supervisor"
_NOT_KEPT = *_PICTURES, *_EVENTS, *_OF_PROCESSES, "ages", "places", "recordings", "sqlite_sequence"
"""Without its bookmarks, a replay fills the buffer again."""
_MOST_CHECKED_WHOLE = 100e6
"""Bytes. In larger records, damage among the pictures is noticed by the worker that reads them."""


def is_damage(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0)
    return code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def mark_damaged(folder: Path) -> None:
    with suppress(OSError):
        (folder / _MARK).touch()


def is_marked_damaged(folder: Path) -> bool:
    return (folder / _MARK).exists()


def is_damaged(folder: Path) -> bool:
    path = folder / RECORDS
    if is_marked_damaged(folder) or not path.exists():
        return True
    try:
        with closing(connect(path)) as db:
            tables = _tables(db)
            if path.stat().st_size <= _MOST_CHECKED_WHOLE:
                return not tables or db.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]
            return not all(_is_whole(db, table) for table in tables if table not in (*_PICTURES, *_EVENTS))
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        return True


def write_backup(folder: Path) -> None:
    """It holds no pictures. Damaged records or a full disk leave the earlier backup as it is."""
    try:
        with closing(connect(folder / RECORDS)) as records, closing(_empty_records(FORMAT)) as backup:
            records.execute("BEGIN")
            tables = set(_tables(records)).intersection(_tables(backup)).difference(_NOT_KEPT)
            if tables and all(_copy(table, records, backup) for table in tables):
                write_atomically(folder / _BACKUP, backup.serialize(), 0o600)
            else:
                mark_damaged(folder)
    except (OSError, sqlite3.DatabaseError) as error:
        if is_damage(error):
            mark_damaged(folder)


def recover(folder: Path, format: int) -> str:
    """No process may have the records open. Returns what to tell the user."""
    mark_damaged(folder)  # A kill on the way then leads here again.
    with closing(_empty_records(format)) as rebuilt:
        missing = [table for table in _tables(rebuilt) if table not in _NOT_KEPT]
        for name in RECORDS, _BACKUP:
            with suppress(sqlite3.DatabaseError), closing(connect(folder / name)) as source:
                missing = [table for table in missing if not _copy(table, source, rebuilt)]
        with suppress(sqlite3.DatabaseError), closing(connect(folder / RECORDS)) as source:
            for table in _EVENTS:
                _copy(table, source, rebuilt)
        _add_what_folders_hold(rebuilt, folder)
        # Versions and receivers have seen all up to some id, so new ids must come after all that there were.
        rebuilt.execute("DELETE FROM sqlite_sequence")
        rebuilt.execute(
            "INSERT INTO sqlite_sequence VALUES ('batches', ?1), ('events', ?1)", (time.time_ns() // 10**6,)
        )
        write_atomically(folder / f"{RECORDS}.new", rebuilt.serialize(), 0o600)

    kept = folder / time.strftime(f"{_DAMAGED}%Y%m%d-%H%M%S.sqlite")
    for suffix in "", "-wal", "-shm":
        with suppress(FileNotFoundError):
            (folder / f"{RECORDS}{suffix}").rename(f"{kept}{suffix}").touch()
    (folder / f"{RECORDS}.new").rename(folder / RECORDS)
    (folder / _MARK).unlink()
    done = f"the run's records were damaged, and are kept as {kept}. It goes on with an empty buffer"
    if missing:
        return (
            f"{done}. There was no backup, so masks and choices may be lost, and the base may serve until the next "
            "round. A camera whose name was lost is now camera-N, for its folder in models/"
        )
    return f"{done}, and with its models and history"


def delete_damaged_records(folder: Path, before: float) -> None:
    """Those that were last written before that Unix time. They hold pictures."""
    for path in folder.glob(f"{_DAMAGED}*.sqlite*"):
        if path.stat().st_mtime < before:
            path.unlink()


def _empty_records(format: int) -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", isolation_level=None)
    db.executescript(migration_from(0, format))
    return db


def _tables(db: sqlite3.Connection) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]


def _is_whole(db: sqlite3.Connection, table: str) -> bool:
    return db.execute(f"PRAGMA quick_check({table})").fetchall() == [("ok",)]


def _copy(table: str, source: sqlite3.Connection, target: sqlite3.Connection) -> bool:
    """False if the source lacks it, or it is damaged."""
    columns = "id, name, source, keyframes, NULL" if table == "cameras" else "*"
    try:
        if table not in _tables(source) or not _is_whole(source, table):
            return False
        rows = source.execute(f"SELECT {columns} FROM {table}").fetchall()
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        return False
    if rows:
        target.executemany(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
    return True


def _add_what_folders_hold(db: sqlite3.Connection, folder: Path) -> None:
    """Versions and clips that are newer than the backup. Their numbers would otherwise be given out again."""
    add_camera = "INSERT OR IGNORE INTO cameras (id, name) VALUES (?1, 'camera-' || ?1)"
    for path in folder.glob("models/[0-9]*/[0-9]*.safetensors"):
        camera, method = path.parent.name, method_of(path) or "specialist"
        db.execute(add_camera, (camera,))
        db.execute("INSERT OR IGNORE INTO rounds VALUES (?, ?, ?, 0, 0, 'recovered')", (path.stem, camera, method))
    for path in folder.glob("clips/[0-9]*/[0-9]*/offsets.json"):
        camera, frames = path.parent.parent.name, path.read_bytes().count(b",")
        db.execute(add_camera, (camera,))
        db.execute("INSERT OR IGNORE INTO clips VALUES (?, ?, 0, ?)", (path.parent.name, camera, frames))
