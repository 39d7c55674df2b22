"""Spending a look where something moves: on a part of the frame, which then gets twice the detail."""

from dataclasses import replace

import cv2
import numpy as np

from sightloop.core.boxes import centres, intersections, rescale, sides
from sightloop.core.pictures import fit_within, resize, resized_within, size_of
from sightloop.core.types import Detections, Frame, Size
from sightloop.models.bases.transforms import is_small
from sightloop.models.detector import Detector

_MOST_FILLED = 0.75
"""Of a window's sides. The rest is for context, and for the parts of an object that didn't move."""
_LONGEST_SIDE = 960
"""No quick look uses more, and less is sent to the process that looks."""


def changed_area(grey: np.ndarray, before: np.ndarray, size: Size) -> np.ndarray | None:
    """The box, in a frame of that size, around all that differs by more than noise. None if nothing does."""
    difference = cv2.absdiff(cv2.blur(grey, (3, 3)), cv2.blur(resize(before, size_of(grey)), (3, 3)))
    noise = float(np.median(difference[::4, ::4]))
    x, y, width, height = cv2.boundingRect((difference > max(6 * noise, 8)).view(np.uint8))
    return rescale(np.array([x, y, x + width, y + height]), size_of(grey), size) if width else None


def window_around(changed: np.ndarray, followed: np.ndarray, frame: Frame) -> np.ndarray | None:
    """A box of half the frame's sides around what changed and the boxes that it touches, if those fit in one."""
    parts = np.r_[changed[None], followed[intersections(changed[None], followed)[0] > 0]]
    needed, half = np.r_[parts[:, :2].min(axis=0), parts[:, 2:].max(axis=0)], np.array(frame.size) / 2
    if is_small(frame) or (sides(needed) > _MOST_FILLED * half).any():
        return None
    corner = np.clip(centres(needed) - half / 2, 0, half)
    return np.r_[corner, corner + half].astype(np.float32)


def detect_in(window: np.ndarray | None, detector: Detector, frame: Frame) -> Detections:
    """In that window, less what its edges cut, or in the whole frame."""
    width, height = size_of(frame.image)
    if window is None:
        return detector.detect(replace(frame, image=resized_within(frame, _LONGEST_SIDE)))
    left, top = (window[:2] * (width, height) / frame.size).astype(int)
    part = frame.image[top : top + height // 2, left : left + width // 2]
    # At the whole frame's size, so that it is looked at by a network that is loaded already.
    image = resize(part, fit_within((width, height), _LONGEST_SIDE))
    found = detector.detect(replace(frame, image=image))
    found = replace(found, boxes=found.boxes / 2 + np.tile(window[:2], 2))
    return found[is_within(window, found.boxes, frame.size)]


def is_within(window: np.ndarray, boxes: np.ndarray, size: Size) -> np.ndarray:
    """Whether each box stays clear of the window's edges, apart from those that are the frame's own."""
    margin = 0.005 * max(size)
    low = np.where(window[:2] > 0, window[:2] + margin, -np.inf)
    high = np.where(window[2:] < size, window[2:] - margin, np.inf)
    return ((boxes[:, :2] >= low) & (boxes[:, 2:] <= high)).all(axis=1)
