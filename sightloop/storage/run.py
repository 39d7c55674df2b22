"""The run folder: its format, its lock and its records."""

import hmac
import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import msgspec
from filelock import FileLock, Timeout

from sightloop.core.errors import InputError
from sightloop.core.files import write_atomically
from sightloop.core.urls import without_path
from sightloop.storage.records import RECORDS, connect, network_file_system
from sightloop.storage.recovery import is_damaged, recover, write_backup
from sightloop.storage.schema import FORMAT, OLDEST_FORMAT, migration_from, temporary_migration_from

_log = logging.getLogger(__name__)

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
        if changing:
            _check_local(folder)
        self.folder, self.classes = folder, manifest.classes
        self.base = str(folder.absolute() / HOG_FILE) if manifest.base == HOG else manifest.base
        self.db, self._changing = connect(folder / RECORDS), changing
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
        has_changed = self._changing and self.db.total_changes
        self.db.close()
        if has_changed:
            write_backup(self.folder)

    def recover(self) -> str:
        """From damaged records, which nobody else may be using. Returns what to tell the user."""
        self.db.close()
        try:
            message = recover(self.folder, FORMAT)
            _start_logging(self.folder)
        finally:
            self.db = connect(self.folder / RECORDS)
        return message

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """All reads within it see the records as they were at the first."""
        self.db.execute("BEGIN")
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


def _check_local(folder: Path) -> None:
    if kind := network_file_system(folder):
        raise InputError(
            f"{folder} is on a network file system ({kind}), where SQLite's locks and log aren't safe, so it can only "
            "be read. Keep a run on a local disk, and change it on that machine"
        )


def _start_logging(folder: Path) -> None:
    with closing(sqlite3.connect(folder / RECORDS)) as records, suppress(sqlite3.OperationalError):
        records.execute("PRAGMA journal_mode = WAL")


@contextmanager
def own_run(folder: Path, base: str, classes: Sequence[str], labelling: str = "") -> Iterator[Run]:
    """Open a run for learning, making it if need be, and keep other learners out."""
    lock = FileLock(folder / "run.lock")
    ours = {"run.lock", "run.json.partial", "lost+found", *(RECORDS + end for end in ("", "-journal", "-shm", "-wal"))}
    _check_local(folder)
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
        if (manifest := read_manifest(folder)) is None:
            folder.chmod(0o700)
            with closing(sqlite3.connect(folder / RECORDS)) as records:
                records.executescript(f"BEGIN; {migration_from(0)} COMMIT")
            write_atomically(folder / "run.json", msgspec.json.encode(Manifest(FORMAT, base, list(classes), labelling)))
        elif is_damaged(folder):
            _log.warning(recover(folder, manifest.format))
        _start_logging(folder)
        with Run(folder, changing=True) as run:
            yield run
    finally:
        lock.release()
