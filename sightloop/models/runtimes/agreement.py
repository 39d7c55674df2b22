"""Checking a quicker way of running a network against a plain one."""

from collections.abc import Sequence

import cv2
import numpy as np

MOST_DIFFERENCE = 0.05
"""Half precision stays well under this, and a faulty driver or an overflow goes far over."""


def difference(outputs: Sequence[np.ndarray], reference: Sequence[np.ndarray]) -> float:
    """The largest error of any output, relative to its size. Infinite if an output isn't finite.

    Values are compared in sorted order, since rounding can change the order in which a detector lists its queries.
    """
    errors = []
    for output, expected in zip(outputs, reference, strict=True):
        error = np.linalg.norm(np.sort(output, axis=None) - np.sort(expected, axis=None))
        errors.append(error / max(np.linalg.norm(expected), 1e-12))
    return float(max(errors)) if np.isfinite(errors).all() else np.inf


def busy_picture(width: int, height: int, seed: int = 0) -> np.ndarray:
    """Sharp shapes of all sizes. They drive a network about as hard as any camera does, by day or by night."""
    random = np.random.default_rng(seed)
    picture = np.zeros((height, width, 3), np.uint8)
    for number in range(1, 601):
        x, y = random.integers((width, height)).tolist()
        radius = round(width / 3 * number**-0.55)
        colour = (random.integers(200) + random.integers(55, size=3)).tolist()
        if number % 2:
            cv2.circle(picture, (x, y), radius, colour, cv2.FILLED)
        else:
            cv2.rectangle(picture, (x, y), (x + radius, y + 2 * radius), colour, cv2.FILLED)
    return picture
