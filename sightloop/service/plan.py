"""What a run's workers are to do. Each is given the same plan."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from sightloop.config import Settings
from sightloop.core.tiers import Tier
from sightloop.models.devices import Devices
from sightloop.storage.run import Camera
from sightloop.stream.source import Source

Mode = Literal["watching", "replaying", "teaching", "stopped"]


@dataclass(frozen=True)
class Feed:
    camera: Camera
    source: Source


@dataclass(frozen=True)
class HeldOutFiles:
    clip: Path
    labels: Path
    camera: Camera


@dataclass(frozen=True)
class Plan:
    folder: Path
    feeds: tuple[Feed, ...]
    settings: Settings
    live: bool
    """Live work drops frames rather than wait. A replay waits rather than drop."""
    tier: Tier = Tier.BEST
    seed: int = 0
    heldout: HeldOutFiles | None = None
    output: Path | None = None
    devices: Devices = field(default_factory=Devices)
    threads: int = 0
    """For the live base, and for the scorer; 0 means all cores."""
    learner_threads: int = 0
    scout: str = ""
    """Its name, if there is to be one."""
    base_has_glance: bool = False
    own_base: str = ""
    """Where the calling program answers for a base of its own."""
    listener: str = ""
    """Where the calling program takes results."""
    teaches_at: str = ""
    """Where it learns for other machines' cameras. It then has no feeds."""
    scratch: Path | None = None
    """A folder that must not outlive the supervisor."""

    def gpu_of(self, camera: Camera) -> int:
        """Its position among the GPUs. The cameras are dealt out in turn."""
        watched = [feed.camera.id for feed in self.feeds]
        turn = watched.index(camera.id) if camera.id in watched else camera.id
        return turn % max(len(self.devices.gpus), 1)

    @property
    def mode(self) -> Mode:
        """`stopped` only shows a run."""
        if self.feeds:
            return "watching" if self.live else "replaying"
        return "teaching" if self.teaches_at else "stopped"

    @property
    def base_is_on_gpu(self) -> bool:
        return bool(self.devices.gpus) and not self.own_base

    @property
    def has_outputs(self) -> bool:
        """Whether anything wants every frame's result. Events are always wanted."""
        return self.live and bool(self.output or self.listener or self.settings.publish or self.settings.mqtt)
