"""A run's state, as its records give it."""

from dataclasses import dataclass

from sightloop.core.deployment import Deployment
from sightloop.core.verdict import describe
from sightloop.evaluation.current_labels import current_labels
from sightloop.evaluation.curve import Point, read_curve
from sightloop.owner.answering import Answering, read_answering
from sightloop.owner.progress import Progress, learning_progress
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.controls import read_controls, why_not_learning
from sightloop.storage.episodes import EpisodeCounts, EpisodeStore
from sightloop.storage.history import History
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Camera, Run
from sightloop.storage.schema import NO_LIMIT

SHOWN_SWAPS = 100
"""Displays show no more, so that they cost the same however old a run is."""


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
        answering=read_answering(run, camera, labels),
        learning=learning_progress(run, camera),
        episodes=EpisodeStore(run, camera).counts(),
    )
