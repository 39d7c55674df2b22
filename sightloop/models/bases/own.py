"""A program's own function as the base."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import numpy as np

from sightloop.core.boxes import areas, as_boxes, rescale
from sightloop.core.errors import InputError
from sightloop.core.pictures import size_of
from sightloop.core.types import Box, Detections, Frame


class Found(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def score(self) -> float: ...
    @property
    def box(self) -> Box: ...


OwnFunction = Callable[[np.ndarray], Iterable[Found]]


class OwnDetector:
    def __init__(self, function: OwnFunction, classes: Sequence[str]) -> None:
        self._function, self._classes, self._lock = function, list(classes), threading.Lock()

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        with self._lock:
            found = [each for each in self._function(frame.image.copy()) if each.name.lower() in self._classes]
        boxes, scores = as_boxes(each.box for each in found), np.array([each.score for each in found])
        if not (
            np.isfinite(boxes).all() and (boxes[:, 2:] >= boxes[:, :2]).all() and ((scores >= 0) & (scores <= 1)).all()
        ):
            raise InputError("your detector must give scores from 0 to 1, and boxes as left, top, right and bottom")
        boxes = rescale(boxes, size_of(frame.image), frame.size)
        return Detections.of(boxes, scores, [self._classes.index(each.name.lower()) for each in found])[
            areas(boxes) > 0
        ]
