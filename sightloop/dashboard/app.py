"""The dashboard's routes."""

import sqlite3
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import msgspec
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from sightloop.core.errors import SightloopError
from sightloop.core.pictures import compress
from sightloop.dashboard.deepstack import deepstack_routes
from sightloop.dashboard.events import event_routes
from sightloop.dashboard.gallery import gallery_routes
from sightloop.dashboard.guard import Guard
from sightloop.dashboard.labelling import labelling_routes
from sightloop.dashboard.monitoring import monitoring_routes
from sightloop.dashboard.service import Service
from sightloop.owner.status import SHOWN_SWAPS, camera_status, versions_of
from sightloop.owner.steering import steer
from sightloop.serving.background import stored_background
from sightloop.storage.controls import read_controls
from sightloop.storage.history import History
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Run


class Steering(BaseModel):
    version: int | Literal["previous"] | None = Field(default=None, union_mode="left_to_right")
    pinned: bool | None = None
    paused: bool | None = None


def make_app(service: Service, token: str | None) -> FastAPI:
    # FastAPI's own pages would load scripts from the internet.
    app = FastAPI(openapi_url=None)
    app.middleware("http")(Guard(token))
    for kind in SightloopError, sqlite3.Error, OSError, RequestValidationError:
        app.exception_handler(kind)(_explain)
    for routes in _camera_routes, gallery_routes, labelling_routes, event_routes, deepstack_routes, monitoring_routes:
        app.include_router(routes(service))
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return JSONResponse({"detail": "{}: {msg}".format(error.errors()[0]["loc"][-1], **error.errors()[0])}, 422)
    return JSONResponse({"detail": str(error)}, 400 if isinstance(error, SightloopError) else 503)


def _camera_routes(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/api")

    @routes.get("/run")
    def overview() -> Any:
        state = service.state()
        with Run(service.folder) as run:
            cameras = [
                {
                    **asdict(each),
                    "version": History(run, each).serving().version,
                    "live": state and state.cameras.get(each.id),
                }
                for each in run.cameras()
            ]
            about = {"name": run.folder.absolute().name, "classes": run.classes, "seconds": run.seconds}
        return _json({**about, "mode": service.mode, "cameras": cameras, "state": state})

    @routes.get("/cameras/{id}")
    def detail(id: int) -> Any:
        with service.camera(id) as (run, camera):
            about = {
                "status": camera_status(run, camera, SHOWN_SWAPS),
                "estimates": RoundLog(run, camera).estimates(SHOWN_SWAPS),
                "versions": versions_of(run, camera, SHOWN_SWAPS),
                "controls": read_controls(run, camera),
            }
        return _json(about)

    @routes.get("/cameras/{id}/live")
    def live(id: int, base: bool = False) -> Any:
        """With no live picture, the stored background."""
        with service.camera(id) as (run, camera):
            snapshot = service.ask_snapshot(camera, base)
            if snapshot and snapshot.served:
                return _json(snapshot)
            background = stored_background(run, camera)
        return _json({"background": background and compress(background.image, 80)})

    @routes.post("/cameras/{id}/steer")
    def change(id: int, steering: Steering) -> Any:
        with service.camera(id) as chosen:
            return {"detail": steer(*chosen, steering.version, steering.pinned, steering.paused)}

    return routes


def _json(value: object) -> Response:
    """Bytes become base64."""
    return Response(msgspec.json.encode(value), media_type="application/json")
