"""Telling from thumbnails whether a picture still shows the same view, in the same kind of light."""

import math
from collections.abc import Iterable

import cv2
import numpy as np

from sightloop.pictures import resize

_SIZE = (128, 96)
_CELL = 16
_LEAST_ALIKE = 0.3
"""The share of textured cells that must match. A crowd can hide the rest."""
_MOST_SHIFT = 0.75
_MOST_GAIN = 1.5
_MARGIN = 8


def thumbnail(image: np.ndarray) -> np.ndarray:
    return resize(image, _SIZE)


def grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)


def gain(picture: np.ndarray, reference: np.ndarray) -> float:
    """How much brighter the picture is. The median is not moved by what passes through."""
    return float(np.median((grey(picture)[::4, ::4] + 4) / (grey(reference)[::4, ::4] + 4)))


def is_steady(picture: np.ndarray, background: np.ndarray) -> bool:
    """False after a knock, a turn, a sudden change of light, or a switch between colour and grey."""
    if not _same_light(picture, background):
        return False
    seen, expected = _detail(picture), _detail(background)
    alike = _alike(seen, expected)
    if alike < _LEAST_ALIKE:
        return False
    shift, _ = cv2.phaseCorrelate(seen, expected)
    if math.hypot(*shift) < _MOST_SHIFT:
        return True
    # Traffic that moves together looks like a shift too, but undoing that doesn't bring the scenery into line.
    return _alike(cv2.warpAffine(seen, np.c_[np.eye(2), shift], _SIZE), expected) < alike + 0.1


def is_known(background: np.ndarray, views: Iterable[np.ndarray]) -> bool:
    """Whether this is one of the views, give or take a small shift."""
    seen = _detail(background)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    return any(
        _same_light(background, view) and cv2.matchTemplate(_detail(view), seen, cv2.TM_CCOEFF_NORMED).max() > 0.5
        for view in views
    )


def distinct(thumbnails: Iterable[np.ndarray]) -> np.ndarray:
    """Enough of the thumbnails for all of them to be known."""
    views: list[np.ndarray] = []
    for each in thumbnails:
        if not is_known(each, views):
            views.append(each)
    return np.stack(views)


def _same_light(first: np.ndarray, second: np.ndarray) -> bool:
    ratio = gain(first, second)
    colours = _colourfulness(first), _colourfulness(second) * ratio
    return 1 / _MOST_GAIN < ratio < _MOST_GAIN and min(colours) + 1.5 > max(colours) / 2


def _colourfulness(image: np.ndarray) -> float:
    red, green, blue = cv2.split(image)
    return cv2.mean(cv2.absdiff(red, green))[0] + cv2.mean(cv2.absdiff(blue, green))[0]


def _detail(image: np.ndarray) -> np.ndarray:
    plain = grey(image)
    return plain - cv2.blur(plain, (9, 9))


def _alike(seen: np.ndarray, expected: np.ndarray) -> float:
    cells = (_SIZE[0] // _CELL, _SIZE[1] // _CELL)
    shared, own, texture = (
        cv2.resize(product, cells, interpolation=cv2.INTER_AREA)
        for product in (seen * expected, seen * seen, expected * expected)
    )
    textured = texture > max(float(np.median(texture)) / 2, 2)
    return float((shared > 0.7 * np.sqrt(own * texture))[textured].mean()) if textured.any() else 1.0
