"""When tracks enter and leave zones, and cross lines. An object is where its box meets the ground."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from sightloop.core.areas import Area
from sightloop.core.events import Event
from sightloop.core.types import Size
from sightloop.serving.tracking.track import Track

_Point = tuple[float, float]
_ENTERING, _LEAVING, _CROSSING = 0.05, 0.4, 0.25
"""How far past an edge it must be, in its own sizes. Between them, it may dither as it likes."""
_OUTSIDE_SECONDS = 1.0
"""Before it has left. Something that hides its feet moves it for a moment."""


@dataclass
class _Stay:
    since: float
    outside_since: float = math.inf


@dataclass
class _Side:
    sign: float
    """The side of the line that it is counted as being on."""
    point: _Point
    distance: float
    was_clear: bool = False
    """Whether it has been well away from the line."""
    went_through: bool = False
    """Whether it last changed sides between the line's ends."""


@dataclass
class Whereabouts:
    """Of one track."""

    stays: dict[str, _Stay] = field(default_factory=dict)
    """By the names of the zones that it is in."""
    sides: dict[Area, _Side] = field(default_factory=dict)


class AreaWatcher:
    """For one camera's areas, in a frame of one size."""

    def __init__(self, areas: Sequence[Area], size: Size) -> None:
        self.areas, self.size = areas, size
        corners = {area: np.multiply(area.points, size).astype(np.float32) for area in areas}
        self._zones = {area.name: points for area, points in corners.items() if not area.is_line}
        self._lines = {area: points.tolist() for area, points in corners.items() if area.is_line}

    def update(self, track: Track, name: str, whereabouts: Whereabouts, now: float) -> list[Event]:
        """For a track that has just been seen. `name` is its class."""
        point, events = self._foot(track), []
        for zone in whereabouts.stays.keys() - self._zones.keys():
            events.append(_left(track, name, zone, whereabouts, now))
        for zone, outline in self._zones.items():
            depth, stay = cv2.pointPolygonTest(outline, point, True) / track.size, whereabouts.stays.get(zone)
            if stay is None and depth > _ENTERING:
                whereabouts.stays[zone] = _Stay(now)
                events.append(Event("entered", track.id, name, zone=zone))
            elif stay:
                stay.outside_since = min(stay.outside_since, now) if depth < -_LEAVING else math.inf
                if now - stay.outside_since >= _OUTSIDE_SECONDS:
                    events.append(_left(track, name, zone, whereabouts, now))
        for line in self._lines:
            if self._has_crossed(line, point, _CROSSING * track.size, whereabouts.sides):
                events.append(self._crossed(track, name, line, whereabouts.sides[line].sign))
        return events

    def finish(self, track: Track, name: str, whereabouts: Whereabouts) -> list[Event]:
        """For a track that has ended. One that is lost just past a line has crossed it."""
        events = []
        for line, side in whereabouts.sides.items():
            if line in self._lines and side.sign * side.distance < 0 and side.went_through and side.was_clear:
                events.append(self._crossed(track, name, line, -side.sign))
        return events + [_left(track, name, zone, whereabouts, track.seen_at) for zone in list(whereabouts.stays)]

    def _foot(self, track: Track) -> _Point:
        """Kept off the picture's edges, where a zone may end too."""
        margin, (width, height) = 2 * _ENTERING * track.size + 0.01 * self.size[1], self.size
        return min(max(track.centre[0], margin), width - margin), min(track.box[3], height - margin)

    def _has_crossed(self, line: Area, point: _Point, margin: float, sides: dict[Area, _Side]) -> bool:
        start, end = self._lines[line]
        distance = _turn(start, end, point) / math.dist(start, end)
        side = sides.setdefault(line, _Side(math.copysign(1, distance), point, distance))
        if (distance < 0) != (side.distance < 0):
            side.went_through = _turn(side.point, point, start) * _turn(side.point, point, end) <= 0
        side.point, side.distance = point, distance
        side.was_clear |= abs(distance) > margin
        if side.sign * distance >= -margin:
            return False
        side.sign = -side.sign
        return side.went_through

    def _crossed(self, track: Track, name: str, line: Area, sign: float) -> Event:
        (left, top), (right, bottom) = self._lines[line]
        across, down = sign * (top - bottom), sign * (right - left)
        if abs(across) > abs(down):
            return Event("crossed", track.id, name, line=line.name, direction="right" if across > 0 else "left")
        return Event("crossed", track.id, name, line=line.name, direction="down" if down > 0 else "up")


def _left(track: Track, name: str, zone: str, whereabouts: Whereabouts, now: float) -> Event:
    stay = whereabouts.stays.pop(zone)
    return Event("left", track.id, name, zone=zone, seconds=round(min(stay.outside_since, now) - stay.since, 1))


def _turn(start: Sequence[float], end: Sequence[float], point: Sequence[float]) -> float:
    """Its sign says on which side of the line through the first two the point lies."""
    return (end[0] - start[0]) * (point[1] - start[1]) - (end[1] - start[1]) * (point[0] - start[0])
