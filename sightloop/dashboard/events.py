"""A camera's events, their snapshots and counts, and the zones and lines that give them."""

import time
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, HTTPException, Path, Query, Response
from pydantic import BaseModel

from sightloop.dashboard.service import Service
from sightloop.owner.areas import draw_area
from sightloop.storage.controls import read_controls
from sightloop.storage.events import Selection, count_events, read_events, read_snapshot

_PAGE = 48
_MOST_ID = 2**62


class Drawing(BaseModel):
    name: str
    points: list[tuple[float, float]] | None


def event_routes(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/api/cameras/{id}")

    @routes.get("/events")
    def page(
        id: int,
        event: str | None = None,
        name: str | None = None,
        area: str | None = None,
        before: Annotated[int | None, Query(ge=0, lt=_MOST_ID)] = None,
    ) -> Any:
        with service.camera(id) as (run, camera):
            selection = Selection(camera.id, event=event, name=name, area=area, before=before)
            return msgspec.to_builtins(list(read_events(run, selection, _PAGE, newest_first=True)))

    @routes.get("/counts")
    def counts(
        id: int,
        event: str,
        hours: Annotated[int, Query(ge=1, le=744)],
        name: str | None = None,
        area: str | None = None,
    ) -> Any:
        """`hours` lists them all by this machine's clock, the empty ones too."""
        moments = [time.localtime(time.time() - 3600 * ago) for ago in reversed(range(hours))]
        since = time.mktime(moments[0]) - 60 * moments[0].tm_min - moments[0].tm_sec
        with service.camera(id) as (run, camera):
            found = count_events(run, Selection(camera.id, since, event=event, name=name, area=area))
        listed = dict.fromkeys(time.strftime("%Y-%m-%dT%H:00", moment) for moment in moments)
        return {"hours": list(listed), "counts": msgspec.to_builtins(found)}

    @routes.get("/snapshots/{track}")
    def snapshot(id: int, track: Annotated[int, Path(ge=0, lt=_MOST_ID)]) -> Response:
        with service.camera(id) as (run, camera):
            jpeg = read_snapshot(run, camera, track)
        if jpeg is None:
            raise HTTPException(404, "that track has no snapshot")
        return Response(jpeg, media_type="image/jpeg")

    @routes.get("/areas")
    def areas(id: int) -> Any:
        with service.camera(id) as chosen:
            return msgspec.to_builtins(read_controls(*chosen).areas)

    @routes.post("/areas")
    def draw(id: int, drawing: Drawing) -> Any:
        with service.camera(id) as chosen:
            draw_area(*chosen, drawing.name.strip(), drawing.points)
        return {}

    return routes
