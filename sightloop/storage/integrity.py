"""Whether a stored version is whole, cheaply enough to ask for every display."""

import functools
from pathlib import Path

from sightloop.storage.checkpoints import DamagedCheckpoint, read_checkpoint
from sightloop.storage.versions import ModelStore


def is_whole(store: ModelStore, version: int) -> bool:
    """False if its file is missing or damaged. The base, version 0, always is."""
    if not version:
        return True
    path = store.path(version)
    try:
        status = path.stat()
    except FileNotFoundError:
        return False
    return _has_right_checksum(path, status.st_ctime_ns, status.st_size)


@functools.lru_cache(maxsize=4096)
def _has_right_checksum(path: Path, changed_at: int, size: int) -> bool:
    """The last two arguments are for the cache, so that a file which changes is read again."""
    try:
        read_checkpoint(path)
    except DamagedCheckpoint:
        return False
    return True
