"""The run folder: its format, its lock and its records."""

import hmac
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import msgspec
from filelock import FileLock, Timeout

from sightloop.core.errors import InputError
from sightloop.core.files import write_atomically
from sightloop.core.urls import without_path
from sightloop.storage.schema import FORMAT, OLDEST_FORMAT, migration_from, temporary_migration_from

HOG = "hog"
"""As a base: the detector that is trained from source images, and kept in the run as `HOG_FILE`."""
HOG_FILE = "hog.safetensors"
OWN = "own"
"""As a base: a function that a Python program brings each time. No run names code to be run."""


class _Format(msgspec.Struct):
    format: int


class Manifest(_Format):
    """What a run is fixed to when it is made."""

    base: str
    classes: list[str]
    labelling: str = ""


@dataclass(frozen=True)
class Camera:
    id: int
    name: str
    source: str | None = None
    """As shown: a URL has no login, and a hash in place of its path."""

    @property
    def site(self) -> str:
        """A teacher names each camera `site/camera`. Empty for a run's own."""
        site, slash, _ = self.name.partition("/")
        return site if slash else ""


def read_manifest(folder: Path) -> Manifest | None:
    """None if the folder holds no run."""
    path = folder / "run.json"
    if not path.is_file():
        return None
    try:
        found = msgspec.json.decode(path.read_bytes(), type=_Format).format
        if found > FORMAT:
            raise InputError(f"the run {folder} has format {found}, newer than this sightloop reads; upgrade it")
        if found < OLDEST_FORMAT:
            raise InputError(f"the run {folder} has format {found}, which no release wrote; use a new run folder")
        return msgspec.json.decode(path.read_bytes(), type=Manifest)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged: {error}") from None


class Run:
    """One thread's connection to an existing run."""

    def __init__(self, folder: Path, changing: bool = False) -> None:
        """A run of an older format is brought up to date if it is for `changing`, and else read as it is."""
        manifest = read_manifest(folder)
        if manifest is None:
            raise InputError(f"there is no run in {folder}")
        self.folder, self.classes = folder, manifest.classes
        self.base = str(folder.absolute() / HOG_FILE) if manifest.base == HOG else manifest.base
        self.db = _connect(folder / "records.sqlite")
        # With a write-ahead log this survives any kill, and spares the disk a flush at every commit.
        self.db.execute("PRAGMA synchronous = NORMAL")
        # Pictures that are deleted must be gone, and not lie in free pages or in a long log.
        self.db.executescript("PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 4000000")
        if manifest.format < FORMAT and not changing:
            self.db.executescript(temporary_migration_from(manifest.format))
        elif manifest.format < FORMAT:
            self.db.executescript(f"BEGIN IMMEDIATE; {migration_from(manifest.format)} COMMIT")
            self._hash_stored_paths()
            write_atomically(folder / "run.json", msgspec.json.encode(msgspec.structs.replace(manifest, format=FORMAT)))

    def _hash_stored_paths(self) -> None:
        """Formats before 5 stored them."""
        for id, source in self.db.execute("SELECT id, source FROM cameras WHERE source IS NOT NULL").fetchall():
            self.db.execute("UPDATE cameras SET source = ? WHERE id = ?", (self.with_hashed_path(source), id))
        self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    def limit_waiting(self, seconds: float) -> None:
        """From now on, a write fails if another process keeps it waiting for longer."""
        self.db.execute(f"PRAGMA busy_timeout = {round(1000 * seconds)}")

    @property
    def seconds(self) -> float:
        """How long the run has been running, over all its starts."""
        return self.db.execute("SELECT coalesce(max(seconds), 0) FROM clock").fetchone()[0]

    def record_seconds(self, seconds: float) -> None:
        self.db.execute("REPLACE INTO clock VALUES (0, max(?, ?))", (seconds, self.seconds))

    def salted_hash(self, text: str) -> str:
        """Eight characters, which differ from run to run."""
        (salt,) = self.db.execute("SELECT content FROM salt").fetchone()
        return hmac.new(salt, text.encode(), "sha256").hexdigest()[:8]

    def with_hashed_path(self, source: str) -> str:
        place = without_path(source)
        return source if place == source else f"{place}#{self.salted_hash(source)}"

    def folder_of(self, kind: Literal["models", "clips"], camera: Camera) -> Path:
        return self.folder / kind / str(camera.id)

    def versions(self, camera: Camera) -> list[int]:
        """Those that are stored."""
        paths = self.folder_of("models", camera).glob("*.safetensors")
        return sorted(int(path.stem) for path in paths if path.stem.isdecimal())

    def cameras(self) -> list[Camera]:
        return [_camera(*row) for row in self.db.execute("SELECT id, name, source FROM cameras ORDER BY id")]

    def camera(self, name: str | None) -> Camera:
        """With no name, the only one."""
        cameras = {camera.name: camera for camera in self.cameras()}
        if name is None and len(cameras) == 1:
            (name,) = cameras
        if name is None:
            raise InputError(f"say with --camera which of the run's cameras is meant: {', '.join(cameras)}")
        if name not in cameras:
            raise InputError(f"the run has no camera '{name}'; it has: {', '.join(cameras)}")
        return cameras[name]

    def camera_with_id(self, id: int) -> Camera:
        row = self.db.execute("SELECT id, name, source FROM cameras WHERE id = ?", (id,)).fetchone()
        if row is None:
            raise LookupError(f"the run has no camera {id}")
        return _camera(*row)

    def copy_camera(self, camera: Camera) -> None:
        """Adds another run's camera, with the id that it has there."""
        self.db.execute("INSERT INTO cameras (id, name) VALUES (?, ?)", (camera.id, camera.name))

    def register(self, name: str, source: str | None) -> Camera:
        self.db.execute(
            "INSERT INTO cameras (name, source) VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET source = coalesce(excluded.source, source)",
            (name, source),
        )
        return self.camera(name)


def _camera(id: int, name: str, source: str | None) -> Camera:
    """A run of an older format, which is being read as it is, still holds paths."""
    return Camera(id, name, source and without_path(source))


def _connect(path: Path) -> sqlite3.Connection:
    """In a folder that can't be written to, SQLite reads a write-ahead log only if it is told how."""
    if os.access(path.parent, os.W_OK):
        mode = "mode=rw"
    elif not Path(f"{path}-wal").exists():
        mode = "immutable=1"
    else:
        mode = "mode=ro" if Path(f"{path}-shm").exists() else "mode=ro&vfs=unix-none"
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True, timeout=60, isolation_level=None)
    if "unix-none" in mode:  # It then keeps the log's index in memory.
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    return connection


@contextmanager
def own_run(folder: Path, base: str, classes: Sequence[str], labelling: str = "") -> Iterator[Run]:
    """Open a run for learning, making it if need be, and keep other learners out."""
    lock = FileLock(folder / "run.lock")
    ours = {"run.lock", "run.json.partial", "records.sqlite", "records.sqlite-wal", "records.sqlite-shm", "lost+found"}
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if read_manifest(folder) is None and {path.name for path in folder.iterdir()} - ours:
            raise InputError(f"{folder} holds other files and no run; give a new or empty folder")
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"the run {folder} is in use by another sightloop process") from None
    except OSError as error:
        raise InputError(f"can't use {folder} as a run folder: {error.strerror}") from None
    try:
        if read_manifest(folder) is None:
            folder.chmod(0o700)
            records = sqlite3.connect(folder / "records.sqlite")
            records.executescript(f"PRAGMA journal_mode = WAL; {migration_from(0)}")
            records.close()
            write_atomically(folder / "run.json", msgspec.json.encode(Manifest(FORMAT, base, list(classes), labelling)))
        with Run(folder, changing=True) as run:
            yield run
    finally:
        lock.release()
