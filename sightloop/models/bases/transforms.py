"""Showing a detector a frame in another way, and putting its boxes back."""

from dataclasses import replace

import cv2
import numpy as np

from sightloop.core.boxes import areas, mirror, rescale
from sightloop.core.pictures import fit_within, resize, size_of
from sightloop.core.types import Detections, Frame, Size
from sightloop.models.detector import Detector
from sightloop.models.fusion import reinforce

_SMALL_FRAME = 400
"""Pixels on the shorter side."""
DIFFERENCE_WEIGHT = 0.6
"""The most that a box can score by the difference from the background alone, which shows shadows and ghosts too."""
_MOST_CONTRAST, _DIFFERENCE_SIDE = 4, 960
_GREY = (114, 114, 114)
"""What the YOLOs are padded with in training."""


def is_small(frame: Frame) -> bool:
    """Whether the published size would blur it by enlarging it."""
    return min(frame.image.shape[:2]) < _SMALL_FRAME


def further_looks_share(frame: Frame) -> float:
    """The weight of a further look beside the main one. On a large frame, a smaller look loses distant objects."""
    return 0.5 if is_small(frame) else 0.3


def padded(image: np.ndarray, size: Size) -> np.ndarray:
    """On the right and below."""
    width, height = size_of(image)
    return cv2.copyMakeBorder(image, 0, size[1] - height, 0, size[0] - width, cv2.BORDER_CONSTANT, value=_GREY)


def difference_from(background: np.ndarray, frame: Frame) -> Frame:
    """The frame less its background, on mid-grey, with as much contrast as its noise and its boldest parts allow."""
    difference = cv2.subtract(resize(frame.image, size_of(background)), background, dtype=cv2.CV_16S)
    noise, boldest = np.percentile(np.abs(difference[::4, ::4]), [50, 99.8]) + 0.1
    contrast = np.clip(min(5 / noise, 110 / boldest), 1, _MOST_CONTRAST)
    image = np.clip(128 + np.float32(contrast) * difference, 0, 255).astype(np.uint8)
    # The background may have a specialist's proportions, and the frame's own choose the base's network.
    return replace(frame, image=resize(image, fit_within(size_of(frame.image), _DIFFERENCE_SIDE)))


class BySize:
    """One detector for small frames, and another for the rest."""

    def __init__(self, for_small_frames: Detector, for_others: Detector) -> None:
        self._for_small_frames, self._for_others = for_small_frames, for_others

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        detector = self._for_small_frames if is_small(frame) else self._for_others
        return detector.detect(frame)


class Mirrored:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        found = self._detector.detect(replace(frame, image=cv2.flip(frame.image, 1)))
        return replace(found, boxes=mirror(found.boxes, frame.size[0]))


class WithDifference:
    """Adds a look at the frame's difference from the background, if there is one, where what is faint stands out."""

    def __init__(self, for_frame: Detector, for_difference: Detector) -> None:
        self._for_frame, self._for_difference = for_frame, for_difference

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        found = self._for_frame.detect(frame)
        if background is None:
            return found
        return reinforce(found, self._for_difference.detect(difference_from(background, frame)), DIFFERENCE_WEIGHT)


class ZoomedOut:
    """Makes objects smaller for a detector whose input size isn't ours to choose, by padding the picture."""

    def __init__(self, detector: Detector, zoom: float, keep_size: bool = False) -> None:
        """`keep_size` shrinks the padded picture to the size that the frame had."""
        self._detector, self._zoom, self._keep_size = detector, zoom, keep_size

    def detect(self, frame: Frame, background: np.ndarray | None = None) -> Detections:
        width, height = size = size_of(frame.image)
        padded_size = round(width / self._zoom), round(height / self._zoom)
        image = padded(frame.image, padded_size)
        image = resize(image, size) if self._keep_size else image
        found = self._detector.detect(replace(frame, image=image, size=padded_size))
        found = replace(found, boxes=rescale(found.boxes, size, frame.size))
        return found[areas(found.boxes) > 0]
