"""How far the things in some boxes have moved between two grey pictures, by sparse optical flow."""

from typing import Any

import cv2
import numpy as np

from sightloop.core.boxes import sides

_SPOTS = np.stack(np.meshgrid([0.3, 0.5, 0.7], [0.15, 0.3, 0.45, 0.6, 0.75]), axis=-1).reshape(-1, 2)
"""Where points are tracked, in fractions of a box. Its corners show the background, and legs swing."""
_WINDOW, _LEVELS = (7, 7), 2
_CHANGED = 3.0
"""Grey levels around a point, from which it shows something that moves."""
_FEWEST_POINTS = 3
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)


def shifts(before: np.ndarray, after: np.ndarray, boxes: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """(n, 2) pixels. The search starts from the `expected` shifts, so it can follow what is fast."""
    if not len(boxes):
        return expected
    points = (boxes[:, None, :2] + sides(boxes)[:, None] * _SPOTS).astype(np.float32)
    guesses = (points + expected[:, None]).astype(np.float32).reshape(-1, 2)
    options: dict[str, Any] = {
        "winSize": _WINDOW,
        "maxLevel": _LEVELS,
        "criteria": _STOP,
        "flags": cv2.OPTFLOW_USE_INITIAL_FLOW,
    }
    moved, is_found, errors = cv2.calcOpticalFlowPyrLK(before, after, points.reshape(-1, 2), guesses, **options)
    steps = moved.reshape(points.shape) - points

    # What a point's surroundings would differ by had it stayed. Points on the background explain nothing of that.
    change = cv2.blur(cv2.absdiff(before, after), _WINDOW)
    columns, rows = np.clip(points, 0, np.array(before.shape[::-1]) - 1).astype(int).transpose(2, 0, 1)
    changes = change[rows, columns]
    is_changed = changes > _CHANGED
    is_explained = is_changed & is_found.reshape(changes.shape).astype(bool) & (errors.reshape(changes.shape) < changes)

    counts, each = is_explained.sum(axis=1), np.arange(len(boxes))
    ordered = np.sort(np.where(is_explained[..., None], steps, np.inf), axis=1)
    medians = (ordered[each, (counts - 1) // 2] + ordered[each, counts // 2]) / 2
    # What has changed but can't be tracked is taken to go on as it was.
    otherwise = expected * (is_changed.sum(axis=1) >= _FEWEST_POINTS)[:, None]
    return np.where((counts >= _FEWEST_POINTS)[:, None], medians, otherwise)
