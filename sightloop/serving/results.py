"""What is reported of a frame, to every output and to the Python API alike."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Literal

from msgspec import Struct, field

from sightloop.core.deployment import THRESHOLD
from sightloop.core.types import Box, Detections, Frame, Size
from sightloop.serving.inference import Prediction
from sightloop.serving.tracks import Tracks


class Detection(Struct, frozen=True):
    name: str = field(name="class")
    score: float
    box: Box
    """Left, top, right and bottom, in the source's pixels."""
    track: int | None = None


class Event(Struct, frozen=True):
    event: Literal["started", "ended"]
    track: int
    name: str = field(name="class")


class Result(Struct, frozen=True):
    camera: str
    frame: int
    time: float
    model: str
    version: int
    size: Size
    detections: list[Detection]
    events: list[Event]
    delay: float = 0.0
    """Seconds from the frame's arrival to its answer."""


def listed(found: Detections, classes: Sequence[str], tracks: Sequence[int] = ()) -> list[Detection]:
    boxes, scores = found.boxes.astype(float).round(1).tolist(), found.scores.astype(float).round(3).tolist()
    rows = zip_longest(found.classes.tolist(), scores, boxes, tracks)
    return [Detection(classes[class_id], score, tuple(box), track) for class_id, score, box, track in rows]


class Reporter:
    """For one camera."""

    def __init__(self, camera: str, classes: Sequence[str], first_track: int = 1, threshold: float = THRESHOLD) -> None:
        self._camera, self._classes, self._tracks, self._threshold = camera, classes, Tracks(first_track), threshold

    def report(self, frame: Frame, prediction: Prediction, delay: float = 0.0) -> Result:
        found = prediction.found.above(self._threshold)
        tracks, changes = self._tracks.update(frame, found)
        events = [
            Event("started" if each.started else "ended", each.track, self._classes[each.class_id]) for each in changes
        ]
        about = self._camera, frame.index, round(frame.time, 3), prediction.model, prediction.version, frame.size
        return Result(*about, listed(found, self._classes, tracks), events, round(delay, 4))
