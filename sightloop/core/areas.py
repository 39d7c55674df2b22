"""The zones and lines that a camera's owner has drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from sightloop.core.errors import InputError

MOST_AREAS, MOST_CORNERS, LONGEST_NAME = 32, 100, 64
Points = Sequence[Sequence[float]]


@dataclass(frozen=True)
class Area:
    name: str
    points: tuple[tuple[float, float], ...]
    """In fractions of the picture's width and height: a zone's corners, or a line's two ends."""
    is_configured: bool = False
    """Whether it comes from the configuration file, and not from the page."""

    @property
    def is_line(self) -> bool:
        return len(self.points) == 2


def checked_areas(zones: Mapping[str, Points], lines: Mapping[str, Points], is_configured: bool = False) -> list[Area]:
    """Raises an `InputError` that names the first mistake."""
    if len(zones) + len(lines) > MOST_AREAS:
        raise InputError(f"a camera may have at most {MOST_AREAS} zones and lines")
    if both := zones.keys() & lines.keys():
        raise InputError(f"'{min(both)}' is the name of both a zone and a line")
    areas = []
    for name, points in {**zones, **lines}.items():
        if not 0 < len(name.strip()) <= LONGEST_NAME or not name.isprintable():
            raise InputError(f"a zone or a line needs a name of up to {LONGEST_NAME} printable characters")
        if not all(len(point) == 2 and all(0 <= share <= 1 for share in point) for point in points):
            raise InputError(f"each point of '{name}' must be [x, y] in fractions of the picture, from 0 to 1")
        corners = tuple((float(x), float(y)) for x, y in points)
        if name in lines and (len(corners) != 2 or np.allclose(*corners)):
            raise InputError(f"the line '{name}' needs two different points")
        if name in zones and not (3 <= len(corners) <= MOST_CORNERS and _encloses_something(corners)):
            raise InputError(f"the zone '{name}' needs from 3 to {MOST_CORNERS} corners around some area")
        areas.append(Area(name, corners, is_configured))
    return areas


def _encloses_something(corners: Points) -> bool:
    return cv2.contourArea(cv2.convexHull(np.array(corners, np.float32))) > 1e-6
