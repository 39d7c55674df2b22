"""Standing in for a slow model between its looks."""

from dataclasses import replace

import numpy as np

from sightloop.core.boxes import areas, rescale
from sightloop.core.types import LONGEST_GAP, Detections, Frame
from sightloop.serving.tracker import Tracker


class BoxFollower:
    """Moves the boxes of the last look along their tracks."""

    def __init__(self) -> None:
        self._tracker = Tracker(patience=1)
        self._stream: object = None
        self._time = 0.0

    def covers(self, frame: Frame) -> bool:
        return (frame.segment, frame.size) == self._stream and frame.time - self._time <= LONGEST_GAP

    def correct(self, frame: Frame, found: Detections) -> None:
        if (frame.segment, frame.size) != self._stream:
            self._tracker.reset()
            self._stream = frame.segment, frame.size
        self._time = frame.time
        self._tracker.update(found.above(0.1), frame.time)

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        if not self.covers(frame):
            return Detections.of()
        found = self._tracker.predict(frame.time)
        found = replace(found, boxes=rescale(found.boxes, frame.size, frame.size))
        return found[areas(found.boxes) > 0]
