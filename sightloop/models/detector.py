"""The one interface that every detector has."""

from typing import Protocol

import numpy as np

from sightloop.types import Detections, Frame


class Detector(Protocol):
    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        """Find the wanted classes. `background` is the empty scene, at any size, for detectors that use one."""
        ...
