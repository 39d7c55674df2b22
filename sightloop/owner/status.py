"""A run's state, as its records give it."""

from dataclasses import dataclass

from sightloop.core.deployment import Deployment
from sightloop.core.tiers import Tier
from sightloop.evaluation.curve import Point, read_curve
from sightloop.owner.progress import Progress, learning_progress
from sightloop.storage.activity import read_tier
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.controls import read_controls, why_not_learning
from sightloop.storage.episodes import EpisodeCounts, EpisodeStore
from sightloop.storage.history import History
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Camera, Run


@dataclass(frozen=True)
class Answering:
    """What answers a camera's live frames, or last did."""

    tier: Tier
    version: int
    """0 is the base."""
    ap50: float | None
    """On the held-out clip. None until it has been scored."""


@dataclass(frozen=True)
class CameraStatus:
    name: str
    source: str | None
    keyframes: int
    buffer_frames: int
    buffer_objects: int
    buffer_bytes: int
    serving: Deployment
    verdict: str | None
    """Of the latest round."""
    history: list[Point]
    pinned: bool
    paused: str | None
    """Why learning is, if it is."""
    answering: Answering
    learning: Progress
    episodes: EpisodeCounts


@dataclass(frozen=True)
class Version:
    number: int
    method: str
    verdict: str
    stored: bool
    served: bool
    """Whether it has and is still stored, so that it can again."""
    serving: bool


def versions_of(run: Run, camera: Camera) -> list[Version]:
    """Newest first. Rounds that waited together made one version, and rounds that trained nothing made none."""
    stored = set(run.versions(camera))
    swaps, rounds = History(run, camera).swaps(), RoundLog(run, camera).finished()
    served = {swap.deployment.version for swap in swaps if swap.deployment.versions <= stored}
    serving = swaps[-1].deployment.versions if swaps else set()
    return [
        Version(r.number, r.method, r.verdict, r.number in stored, r.number in served, r.number in serving)
        for r in rounds
    ]


def camera_status(run: Run, camera: Camera) -> CameraStatus:
    buffer = ReplayBuffer(run, camera)
    entries, curve = buffer.entries(), read_curve(run, camera)
    return CameraStatus(
        camera.name,
        camera.source,
        buffer.keyframes,
        sum(entry.frames for entry in entries),
        sum(entry.objects for entry in entries),
        sum(entry.bytes for entry in entries),
        History(run, camera).serving(),
        RoundLog(run, camera).last_verdict(),
        curve,
        read_controls(run, camera).pinned,
        why_not_learning(run, camera),
        _answering(run, camera, curve),
        learning_progress(run, camera),
        EpisodeStore(run, camera).counts(),
    )


def _answering(run: Run, camera: Camera, curve: list[Point]) -> Answering:
    tier = read_tier(run, camera)
    if tier is Tier.CANDIDATE:
        return Answering(tier, max(run.versions(camera), default=0), None)
    if not curve:
        return Answering(tier, 0, None)
    if tier is Tier.BASE:
        return Answering(tier, 0, curve[0].ap50)
    if tier is Tier.FAST:
        return Answering(tier, curve[-1].version_fast, curve[-1].ap50_fast)
    return Answering(tier, History(run, camera).serving().best.version, curve[-1].ap50)
