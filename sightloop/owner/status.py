"""A run's state, as its records give it."""

from dataclasses import dataclass

from sightloop.core.deployment import Deployment
from sightloop.core.tiers import Tier
from sightloop.core.verdict import Outcome, describe
from sightloop.evaluation.current_labels import current_labels
from sightloop.evaluation.curve import Point, read_curve
from sightloop.owner.progress import Progress, learning_progress
from sightloop.storage.activity import read_tier
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.controls import read_controls, why_not_learning
from sightloop.storage.episodes import EpisodeCounts, EpisodeStore
from sightloop.storage.history import History
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Camera, Run
from sightloop.storage.schema import NO_LIMIT

SHOWN_SWAPS = 100
"""Displays show no more, so that they cost the same however old a run is."""
_MOST_STORED_SWAPS = 500
"""The default quota holds the versions of fewer."""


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


def versions_of(run: Run, camera: Camera, most: int = NO_LIMIT) -> list[Version]:
    """Newest first: those of the latest `most` rounds, and all that are stored."""
    stored, history = set(run.versions(camera)), History(run, camera)
    deployments = [swap.deployment for swap in history.swaps(_MOST_STORED_SWAPS)]
    served = {each.version for each in deployments if each.versions <= stored}
    serving = history.serving().versions
    versions = []
    for round in RoundLog(run, camera).finished(most, also=stored):
        if round.verdict.outcome is not Outcome.NOT_TRAINED:
            states = (round.number in numbers for numbers in (stored, served, serving))
            versions.append(Version(round.number, round.method, describe(round.verdict), *states))
    return versions


def camera_status(run: Run, camera: Camera, most: int = NO_LIMIT) -> CameraStatus:
    """`most` is how many of the latest swaps its history holds, after the base's."""
    buffer, verdict = ReplayBuffer(run, camera), RoundLog(run, camera).last_verdict()
    labels = current_labels(run, camera)
    entries, curve = buffer.entries(), read_curve(run, camera, labels.key if labels else None, most)
    return CameraStatus(
        name=camera.name,
        source=camera.source,
        keyframes=buffer.keyframes,
        buffer_frames=sum(entry.frames for entry in entries),
        buffer_objects=sum(entry.objects for entry in entries),
        buffer_bytes=sum(entry.bytes for entry in entries),
        serving=History(run, camera).serving(),
        verdict=describe(verdict) if verdict else None,
        history=curve,
        pinned=read_controls(run, camera).pinned,
        paused=why_not_learning(run, camera),
        answering=_answering(run, camera, curve),
        learning=learning_progress(run, camera),
        episodes=EpisodeStore(run, camera).counts(),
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
