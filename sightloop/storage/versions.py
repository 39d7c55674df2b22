"""One camera's trained versions, as safetensors files."""

import functools
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from sightloop.config import Settings
from sightloop.core.deployment import Deployment
from sightloop.core.types import Checkpoint
from sightloop.storage.checkpoints import (
    DamagedCheckpoint,
    digest_of,
    method_of,
    read_checkpoint,
    settings_of,
    write_checkpoint,
)
from sightloop.storage.run import Camera, Run

_RECORDS_BYTES = 20e6
"""For the other records, their log, a batch on its way in and a candidate."""


class ModelStore:
    def __init__(self, run: Run, camera: Camera) -> None:
        self._folder, self._clips = run.folder_of("models", camera), run.folder_of("clips", camera)
        self.versions = functools.partial(run.versions, camera)

    def save(self, version: int, checkpoint: Checkpoint) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_checkpoint(self.path(version), checkpoint)

    def load(self, version: int) -> Checkpoint:
        return read_checkpoint(self.path(version))

    def load_whole(self, versions: Iterable[int]) -> dict[int, Checkpoint]:
        """Those of them that are neither missing nor damaged."""
        checkpoints = {}
        for version in versions:
            with suppress(DamagedCheckpoint):
                checkpoints[version] = self.load(version)
        return checkpoints

    def kept_out(self) -> set[int]:
        """The batches that the newest version was kept from, which are the gate's trial."""
        return {id for version in self.versions()[-1:] for id in settings_of(self.path(version)).get("kept_out", ())}

    def find(self, other: Path) -> int | None:
        """The version that is whole and has the same weights as that file."""
        for version in self.versions():
            with suppress(DamagedCheckpoint):
                if digest_of(self.path(version)) == digest_of(other) and self.load(version):
                    return version
        return None

    def latest_of_each(self) -> dict[str, Checkpoint]:
        """By method, the newest version that is whole, promoted or not."""
        latest: dict[str, Checkpoint] = {}
        for version, method in reversed(self.methods().items()):
            if method not in latest:
                with suppress(DamagedCheckpoint):
                    latest[method] = self.load(version)
        return latest

    def prune(self, served: Sequence[Deployment], settings: Settings, also: int = 0) -> None:
        """Drops what never served, then what served longest ago until the rest fits. `served` is in order of time.

        Whatever they take, it keeps what serves, what served before that, each method's newest, and `also`.
        """
        # A full buffer, the episodes, the events and the held-out clips have the first claim on the camera's quota.
        clips = sum(path.stat().st_size for path in self._clips.rglob("*.mjpg"))
        taken = clips + settings.episode_bytes + settings.event_bytes + _RECORDS_BYTES
        most_bytes = 1e6 * (settings.quota - settings.buffer_on_disk) - taken
        sizes = {version: self.path(version).stat().st_size for version in self.versions()}
        kept = set({method: version for version, method in self.methods().items()}.values()) | {also}
        recent = list(
            dict.fromkeys(frozenset(deployment.versions) for deployment in reversed(served) if deployment.versions)
        )
        kept.update(*recent[:2])
        for versions in recent[2:]:
            if sum(sizes.get(version, 0) for version in kept | versions) > most_bytes:
                break
            kept |= versions
        for version in sizes.keys() - kept:
            self.discard(version)
        for leftover in self._folder.glob("*.partial"):
            leftover.unlink()

    def discard(self, version: int) -> None:
        self.path(version).unlink(missing_ok=True)

    def methods(self) -> dict[int, str]:
        """By version, oldest first."""
        return {version: method for version in self.versions() if (method := method_of(self.path(version)))}

    def path(self, version: int) -> Path:
        return self._folder / f"{version:06d}.safetensors"
