"""The run and its cameras as the page shows them, and steering a camera."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from sightloop.core.codec import digest
from sightloop.core.pictures import compress, fit_within, resize, size_of
from sightloop.dashboard.responses import as_json
from sightloop.dashboard.service import Service
from sightloop.evaluation.current_labels import current_labels
from sightloop.owner.accuracy import read_accuracy, read_estimates
from sightloop.owner.answering import read_answering
from sightloop.owner.status import SHOWN_SWAPS, camera_status
from sightloop.owner.steering import steer
from sightloop.owner.versions import versions_of
from sightloop.service.health import problems_of
from sightloop.service.messages import SnapshotRequest
from sightloop.serving.background import stored_background
from sightloop.storage.controls import read_corrections
from sightloop.storage.history import History
from sightloop.storage.run import Run

_LONGEST_SIDE = 960


class Steering(BaseModel):
    version: int | Literal["previous"] | None = Field(default=None, union_mode="left_to_right")
    pinned: bool | None = None
    paused: bool | None = None
    seen_change: int | None = None


def camera_routes(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/api")

    @routes.get("/run")
    def overview() -> Response:
        """`state` is null if the supervisor doesn't answer."""
        with Run(service.folder) as run:
            state, cameras = service.state(run), []
            for camera in run.cameras():
                live = state.cameras.get(camera.id) if state else None
                cameras.append({**asdict(camera), "answering": read_answering(run, camera), "live": live})
            about = {"name": run.folder.absolute().name, "classes": run.classes, "seconds": run.seconds}
            return as_json({**about, "cameras": cameras, "state": state, "problems": problems_of(run, state)})

    @routes.get("/cameras/{id}")
    def detail(id: int) -> Response:
        with service.camera(id) as (run, camera), run.snapshot():
            status, corrections = camera_status(run, camera, most=1), read_corrections(run, camera)
            about = {
                "status": status,
                "accuracy": read_accuracy(run, camera, status.answering, current_labels(run, camera)),
                "versions": versions_of(run, camera, SHOWN_SWAPS),
                "estimates": read_estimates(run, camera, status.answering.tier),
                "controls": corrections.controls,
                "latest_change": History(run, camera).latest_change(),
                "gallery_key": digest(corrections.key, corrections.controls.erasures),
            }
        return as_json(about)

    @routes.get("/cameras/{id}/live")
    def live(
        id: int, base: bool = False, side: Annotated[int, Query(ge=64, le=_LONGEST_SIDE)] = _LONGEST_SIDE
    ) -> Response:
        """With no fresh frame, the `last_picture`, or else the stored `background`. Neither has boxes."""
        with service.camera(id) as (run, camera):
            snapshot = service.snapshot(run, camera, SnapshotRequest(base, side))
            if snapshot and (snapshot.served or snapshot.last_picture):
                return as_json(snapshot)
            background = stored_background(run, camera)
        if background is None:
            return as_json({})
        shrunk = resize(background.image, fit_within(size_of(background.image), side))
        return as_json({"background": compress(shrunk, 80)})

    @routes.post("/cameras/{id}/steer")
    def change(id: int, steering: Steering) -> Any:
        with service.camera(id) as (run, camera):
            return {"detail": steer(run, camera, **steering.model_dump())}

    return routes
