"""A run's state, as its records give it."""

from dataclasses import dataclass

from sightloop.adapter.buffer import ReplayBuffer
from sightloop.adapter.rounds import last_verdict
from sightloop.evaluation.curve import Point, read_curve
from sightloop.models.history import History, Lineup
from sightloop.run import Camera, Run


@dataclass(frozen=True)
class CameraStatus:
    name: str
    source: str | None
    keyframes: int
    buffer_frames: int
    buffer_objects: int
    buffer_bytes: int
    serving: Lineup
    verdict: str | None
    """Of the latest round."""
    history: list[Point]


def camera_status(run: Run, camera: Camera) -> CameraStatus:
    buffer = ReplayBuffer(run, camera)
    entries = buffer.entries()
    return CameraStatus(
        camera.name,
        camera.source,
        buffer.keyframes,
        sum(entry.frames for entry in entries),
        sum(entry.objects for entry in entries),
        sum(entry.bytes for entry in entries),
        History(run, camera).serving(),
        last_verdict(run, camera),
        read_curve(run, camera),
    )
