"""OpenCV's YuNet face detector. It can't be trained here, but it can teach a specialist."""

import threading
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from sightloop.core.boxes import areas, rescale
from sightloop.core.errors import InputError
from sightloop.core.pictures import resize, size_of
from sightloop.core.types import Detections, Frame
from sightloop.models.compute import CPU, Compute

_SIDES = (640, 1920)
"""It has no published input size, so a frame keeps its own, with its longer side brought within these."""
_LOWEST_SCORE = 0.1


class YuNet:
    is_costly = is_trainable = False
    OUTPUT = "kps_32"
    """The name of one that no other family has."""

    def __init__(self, path: Path) -> None:
        # OpenCV 5 warns of a setting of its own each time that it loads the model.
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        self._path, self.labels = path, ["face"]
        try:
            self.detector(self.labels, 0.1, CPU).detect(Frame(np.zeros((8, 8, 3), np.uint8), (8, 8)))
        except cv2.error:
            raise InputError(f"{path} is not a YuNet face detector that OpenCV can run") from None

    def detector(self, classes: Sequence[str], zoom: float, compute: Compute) -> _Detector:
        return _Detector(self._path, zoom)


class _Detector:
    def __init__(self, path: Path, zoom: float) -> None:
        self._network = cv2.FaceDetectorYN.create(str(path), "", (64, 64), _LOWEST_SCORE)
        self._zoom, self._lock = zoom, threading.Lock()

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        longest = max(size_of(frame.image))
        scale = self._zoom * np.clip(longest, *_SIDES) / longest
        width, height = (max(round(side * scale), 32) for side in size_of(frame.image))
        with self._lock:
            self._network.setInputSize((width, height))
            _, faces = self._network.detect(cv2.cvtColor(resize(frame.image, (width, height)), cv2.COLOR_RGB2BGR))
        if faces is None:
            return Detections.of()
        boxes = rescale(np.c_[faces[:, :2], faces[:, :2] + faces[:, 2:4]], (width, height), frame.size)
        return Detections.of(boxes, faces[:, -1], np.zeros(len(faces)))[areas(boxes) > 0]
