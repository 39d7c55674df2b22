"""Changing a camera's zones and lines. Those of the configuration and those of the page are kept side by side."""

from collections.abc import Sequence

from sightloop.core.areas import MOST_AREAS, Area, Points, checked_areas
from sightloop.core.errors import InputError
from sightloop.storage.controls import change_controls, read_controls
from sightloop.storage.run import Camera, Run
from sightloop.stream.changes import announce_change


def configure_areas(run: Run, camera: Camera, configured: Sequence[Area]) -> None:
    """They replace the configuration's earlier ones, and drawn ones of the same names. Call within a transaction."""
    names = {area.name for area in configured}
    drawn = [area for area in read_controls(run, camera).areas if not area.is_configured and area.name not in names]
    change_controls(run, camera, areas=(*configured, *drawn))


def draw_area(run: Run, camera: Camera, name: str, points: Points | None) -> None:
    """Two points are a line, and more are a zone. None deletes it."""
    with run.transaction():
        areas = {area.name: area for area in read_controls(run, camera).areas}
        if name in areas and areas[name].is_configured:
            raise InputError(f"'{name}' comes from the configuration file, so change it there")
        if points is None:
            areas.pop(name, None)
        elif name in areas:
            raise InputError(f"there is a zone or a line named '{name}' already")
        elif len(areas) >= MOST_AREAS:
            raise InputError(f"a camera may have at most {MOST_AREAS} zones and lines")
        else:
            (areas[name],) = (
                checked_areas({}, {name: points}) if len(points) == 2 else checked_areas({name: points}, {})
            )
        change_controls(run, camera, areas=tuple(areas.values()))
    announce_change(run, camera)
