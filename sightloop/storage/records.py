"""The SQLite file of a run's records, on disks that may be read-only, full or failing."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

RECORDS = "records.sqlite"
_NO_ROOM_FOR_INDEX = sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE, sqlite3.SQLITE_FULL
_NETWORK_FILE_SYSTEMS = ("afs", "ceph", "cifs", "fuse.glusterfs", "fuse.rclone", "fuse.sshfs", "nfs", "nfs4", "smb3")
_PAGE_FIGURES = "page_count", "freelist_count", "page_size"
_MOST_REWRITTEN_IN_MEMORY = 1e9


def connect(path: Path) -> sqlite3.Connection:
    """Connections share an index of the write-ahead log in a file. One that can't make that keeps it in memory.

    Across a network it only reads, since it would neither see that index nor take the same locks.
    """
    is_remote = network_file_system(path.parent) is not None
    if is_remote or not os.access(path.parent, os.W_OK):
        if not Path(f"{path}-wal").exists():
            return _open(path, "immutable=1")
        has_index = Path(f"{path}-shm").exists() and not is_remote
        return _open(path, "mode=ro") if has_index else _open(path, "mode=ro&vfs=unix-none", is_exclusive=True)
    try:
        return _open(path, "mode=rw")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode not in _NO_ROOM_FOR_INDEX:
            raise
        return _open(path, "mode=rw", is_exclusive=True)


def _open(path: Path, mode: str, is_exclusive: bool = False) -> sqlite3.Connection:
    db = sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True, timeout=60, isolation_level=None)
    try:
        if is_exclusive:
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
        # With a write-ahead log this survives any kill, and spares the disk a flush at every commit.
        db.execute("PRAGMA synchronous = NORMAL")
        # Pictures that are deleted must be gone, and not lie in free pages or in a long log.
        db.executescript("PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 4000000; PRAGMA temp_store = MEMORY")
    except sqlite3.Error:
        db.close()
        raise
    return db


def locks_others_out(db: sqlite3.Connection) -> bool:
    return db.execute("PRAGMA locking_mode").fetchone()[0] == "exclusive"


@contextmanager
def freeing_room(db: sqlite3.Connection, path: Path) -> Iterator[None]:
    """Around deletions. If the disk couldn't hold their log, they are made in place, and the file is then shrunk.

    That takes a run that no other process has open, and a kill on the way can damage the records.
    """
    if shutil.disk_usage(path.parent).free > 1.1 * path.stat().st_size or not _stop_logging(db):
        yield
        return
    try:
        yield
        pages, free, size = (db.execute(f"PRAGMA {each}").fetchone()[0] for each in _PAGE_FIGURES)
        if (pages - free) * size < _MOST_REWRITTEN_IN_MEMORY:
            db.execute("VACUUM")
    finally:
        db.execute("PRAGMA journal_mode = WAL")


def _stop_logging(db: sqlite3.Connection) -> bool:
    with suppress(sqlite3.OperationalError):
        return db.execute("PRAGMA journal_mode = MEMORY").fetchone()[0] == "memory"
    return False


def network_file_system(folder: Path) -> str | None:
    """Its kind, if the folder is on one."""
    mounts = [each for each in psutil.disk_partitions(all=True) if folder.resolve().is_relative_to(each.mountpoint)]
    nearest = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    return nearest.fstype if nearest and nearest.fstype in _NETWORK_FILE_SYSTEMS else None
