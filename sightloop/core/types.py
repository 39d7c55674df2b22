"""The values that flow through everything. Boxes are (x1, y1, x2, y2) corners in source pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np

Size = tuple[int, int]
"""Width and height."""
LONGEST_GAP = 4.0
"""Seconds between two looks beyond which nothing is linked."""


@dataclass(frozen=True, eq=False)
class Frame:
    image: np.ndarray
    """(height, width, 3) RGB bytes, upright and at true proportions. It may be smaller than `size`."""
    size: Size
    """The upright picture in source pixels, which boxes refer to."""
    index: int = 0
    """Position in its recording or connection, from 0."""
    time: float = 0.0
    """Seconds. It never goes back within a segment."""
    segment: int = 0
    """Differs for each recording or connection. Only what stands keeps its track from one to the next."""
    damaged: bool = False
    """Decoded from a stream that is known to have lost data, so unfit to learn from."""
    lateness: float = 0.0
    """Seconds by which it arrived later than the stream's own timestamps would have it."""

    @property
    def shown_at(self) -> float:
        """In the stream's own time, which a link that stalls doesn't disturb."""
        return self.time - self.lateness

    @cached_property
    def copies(self) -> dict[Size, np.ndarray]:
        """Of the image at other sizes, as `pictures.resized` has made them."""
        return {}


@dataclass(frozen=True, eq=False)
class Detections:
    boxes: np.ndarray
    """(n, 4)"""
    scores: np.ndarray
    """(n,), from 0 to 1"""
    classes: np.ndarray
    """(n,) positions in the run's list of class names"""

    def __post_init__(self) -> None:
        count = len(self.scores)
        if self.boxes.shape != (count, 4) or self.classes.shape != (count,):
            raise ValueError(f"{count} scores with boxes {self.boxes.shape} and classes {self.classes.shape}")

    @classmethod
    def of(cls, boxes: Any = (), scores: Any = (), classes: Any = ()) -> Self:
        """From any array-likes. With no arguments, no detections."""
        return cls(
            np.asarray(boxes, np.float32).reshape(-1, 4), np.asarray(scores, np.float32), np.asarray(classes, np.int64)
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        parts = [cls.of(), *parts]
        return cls.of(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.classes for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: np.ndarray) -> Self:
        return replace(self, boxes=self.boxes[which], scores=self.scores[which], classes=self.classes[which])

    def above(self, threshold: float) -> Self:
        return self[self.scores >= threshold]

    def of_classes(self, classes: Sequence[int]) -> Self:
        """Those of these classes, numbered by their positions in that list."""
        kept, positions = np.nonzero(self.classes[:, None] == classes)
        return replace(self[kept], classes=positions)


class Origin(IntEnum):
    """Where a mined box came from."""

    DETECTED = 0
    MISSED = 1
    """The detector looked and only the tracker had it: a hard example."""
    INTERPOLATED = 2
    """The detector never saw that frame."""


Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Region:
    """A box with its soft label, or an area that is taught neither as object nor as background."""

    box: Box
    class_id: int
    label: float | None
    """Up to 1. 0 for something that is known not to be of the class, and None for an area to ignore."""
    origin: Origin = Origin.DETECTED
    score: float = 0.0
    """What the detector gave it, from which another scheme of soft labels can be worked out."""
    track: int = 0
    """The same for one tracklet's regions within a batch. 0 for none."""


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A trained model, as stored."""

    method: str
    weights: dict[str, np.ndarray]
    settings: dict[str, Any]
    """What the method needs beside the weights in order to run them. JSON values only."""
    views: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint8))
    """Thumbnails of the backgrounds against which it has learned objects: the views that it knows."""
