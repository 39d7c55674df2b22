"""Telling from thumbnails whether a picture still shows the same view, in the same kind of light."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from sightloop.core.pictures import grey, resize, resized, size_of
from sightloop.core.types import Frame

_SIZE = (128, 96)
_GLIMPSE_SIDE = 384
_CELL = 16
_LEAST_ALIKE = 0.3
"""The share of textured cells that must match. A crowd can hide the rest."""
_MOST_SHIFT = 0.75
"""Pixels of a thumbnail. A camera that has moved further has been knocked."""
_MOST_GAIN = 1.5
"""A picture this many times brighter or darker is in another kind of light."""
_MOST_OTHER_GAIN, _SAME_DETAIL = 2.5, 0.7
"""Up to that many times, a picture whose detail correlates so well can be brought back to a known view's light."""
_MARGIN = 8
_NOISE = 3.0
"""Grey levels. Detail that varies less is the sensor's own."""


@dataclass(frozen=True)
class KnownView:
    position: int
    """Among a version's views."""
    is_other_light: bool = False
    gain: float = 1.0
    """How much brighter it is, if it is in another light."""


def thumbnail(image: np.ndarray) -> np.ndarray:
    return resize(image, _SIZE)


def glimpse(frame: Frame) -> np.ndarray:
    """Small enough to compare in no time, and fine enough to show the smallest object that can be detected move."""
    return cv2.blur(shrunk(frame), (3, 3))


def shrunk(frame: Frame) -> np.ndarray:
    """To the size of a glimpse."""
    width, height = size_of(frame.image)
    while max(width, height) >= _GLIMPSE_SIDE and min(width, height) > 1:
        width, height = width // 2, height // 2
    return resized(frame, (width, height))


def changed(seen: np.ndarray, before: np.ndarray) -> float:
    """The share of two glimpses that differs. Strong noise counts, since it could hide something faint."""
    least = max(sum(cv2.mean(before)) / 3 * 0.04, 2)
    return np.count_nonzero(cv2.absdiff(seen, before) > round(least)) / seen.size


def gain(picture: np.ndarray, reference: np.ndarray) -> float:
    """How much brighter the picture is. The median is not moved by what passes through."""
    return float(np.median((grey(picture)[::4, ::4] + 4) / (grey(reference)[::4, ::4] + 4)))


def shift(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How far the scene has moved between two thumbnails, across and down, as shares of the picture."""
    pixels, _ = cv2.phaseCorrelate(detail(before), detail(after))
    return np.divide(pixels, _SIZE)


def is_steady(picture: np.ndarray, background: np.ndarray) -> bool:
    """False after a knock, a turn, a sudden change of light, or a switch between colour and grey."""
    if not _same_light(picture, background):
        return False
    seen, expected = detail(picture), detail(background)
    likeness = _likeness(seen, expected)
    if len(likeness) < 3:
        # The view is evenly textured, or blank. Then the whole of it must match, or be mere noise.
        return bool(_correlation(seen, expected) > 0.5 or max(seen.std(), expected.std()) < _NOISE)
    if (likeness > 0.65).mean() < _LEAST_ALIKE:
        return False
    moved, _ = cv2.phaseCorrelate(seen, expected)
    if math.hypot(*moved) < _MOST_SHIFT:
        return True
    # Traffic that moves together looks like a shift too, but undoing that doesn't bring the scenery into line.
    undone = _likeness(cv2.warpAffine(seen, np.c_[np.eye(2), moved], _SIZE), expected)
    return bool(np.median(undone - likeness) < 0.04)


def find_view(background: np.ndarray, views: Iterable[np.ndarray]) -> int | None:
    """The position of the view that this is, give or take a small shift. Of several, the nearest in light."""
    seen = detail(background)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    alike = {
        position: abs(math.log(gain(background, view)))
        for position, view in enumerate(views)
        if _same_light(background, view) and _correlation(seen, detail(view)) > 0.5
    }
    return min(alike, key=alike.__getitem__, default=None)


def recognise(background: np.ndarray, views: np.ndarray) -> KnownView | None:
    """The view that this is, or else one of which it is a dimmer, brighter or grey copy, which must be more alike."""
    if (position := find_view(background, views)) is not None:
        return KnownView(position)
    seen, copies = detail(background)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN], []
    for position, view in enumerate(views):
        ratio = gain(background, view)
        has_new_colour = _colourfulness(background) / ratio > 2 * (_colourfulness(view) + 1.5)
        is_in_range = 1 / _MOST_OTHER_GAIN < ratio < _MOST_OTHER_GAIN
        if is_in_range and not has_new_colour and _correlation(seen, detail(view)) > _SAME_DETAIL:
            copies.append(KnownView(position, True, ratio))
    return min(copies, key=lambda copy: abs(math.log(copy.gain)), default=None)


def _correlation(seen: np.ndarray, expected: np.ndarray) -> float:
    """At the best place for `seen` within `expected`."""
    return float(cv2.matchTemplate(expected, seen, cv2.TM_CCOEFF_NORMED).max())


def _same_light(first: np.ndarray, second: np.ndarray) -> bool:
    ratio = gain(first, second)
    colours = _colourfulness(first), _colourfulness(second) * ratio
    return 1 / _MOST_GAIN < ratio < _MOST_GAIN and min(colours) + 1.5 > max(colours) / 2


def _colourfulness(image: np.ndarray) -> float:
    red, green, blue = cv2.split(image)
    return cv2.mean(cv2.absdiff(red, green))[0] + cv2.mean(cv2.absdiff(blue, green))[0]


def detail(image: np.ndarray) -> np.ndarray:
    """Without the lighting, which is coarser, or most of the sensor's noise, which is finer."""
    plain = grey(image)
    return cv2.GaussianBlur(plain, (3, 3), 0) - cv2.blur(plain, (9, 9))


def _likeness(seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The correlation in each cell where `expected` has texture to speak of."""
    cells = (_SIZE[0] // _CELL, _SIZE[1] // _CELL)
    shared, own, texture = (
        cv2.resize(product, cells, interpolation=cv2.INTER_AREA)
        for product in (seen * expected, seen * seen, expected * expected)
    )
    # The flattest cells show how much is noise.
    flattest, typical = np.sort(texture, axis=None)[[texture.size // 4, texture.size // 2]]
    textured = texture > max(min(3 * flattest, 2 * typical), 1)
    return (shared / np.sqrt(own * texture + 1e-6))[textured]
