"""What is reported of a frame, to every output and to the Python API alike."""

from collections.abc import Sequence

from msgspec import Struct, field

from sightloop.core.events import Event
from sightloop.core.types import Box, Detections, Size

NO_MODEL = "none"


class Detection(Struct, frozen=True):
    name: str = field(name="class")
    score: float
    box: Box
    """Left, top, right and bottom, in the source's pixels."""
    track: int | None = None
    stationary: bool = False
    zones: tuple[str, ...] = ()
    """The names of those that its track is in."""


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


def rounded(found: Detections, classes: Sequence[str]) -> list[tuple[str, float, Box]]:
    """Each one's class, score and box, as they are reported."""
    boxes, scores = found.boxes.astype(float).round(1).tolist(), found.scores.astype(float).round(3).tolist()
    rows = zip(found.classes.tolist(), scores, boxes, strict=True)
    return [(classes[class_id], score, tuple(box)) for class_id, score, box in rows]
