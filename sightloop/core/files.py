"""Listing a user's files, and writing files so that a kill at any moment leaves the old content or the new."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_SYSTEM_FOLDERS = {
    *("#recycle", "#snapshot", "$recycle.bin", "@eadir", "@recently-snapshot", "@recycle", "__macosx", "lost+found"),
    "system volume information",
}
"""Where file servers and desktops keep thumbnails, snapshots and what has been deleted."""


def files_under(folder: Path) -> list[Path]:
    """At any depth, in order, without what is hidden or the system's. A folder is read once, however it is linked."""
    files, seen = [], {folder.resolve()}
    for parent, folders, names in os.walk(folder, followlinks=True):
        files += [Path(parent, name) for name in names if not name.startswith(".")]
        visible = [name for name in sorted(folders) if not name.startswith(".") and name.lower() not in _SYSTEM_FOLDERS]
        folders.clear()
        for name in visible:
            if (real := Path(parent, name).resolve()) not in seen:
                seen.add(real)
                folders.append(name)
    return sorted(filter(Path.is_file, files))


@contextmanager
def atomic_file(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    if path.exists() and not path.is_file():
        # A device or a pipe, such as /dev/null, must be written to and never replaced.
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    partial = path.with_name(f"{path.name}.partial")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def is_disk_full(error: BaseException) -> bool:
    if isinstance(error, sqlite3.OperationalError):
        return error.sqlite_errorcode == sqlite3.SQLITE_FULL
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    with atomic_file(path, mode) as file:
        file.write(content)
