"""The dashboard as one application: its guard, its routes and its page."""

import sqlite3
from pathlib import Path

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

from sightloop.core.errors import SightloopError
from sightloop.dashboard.access import Access
from sightloop.dashboard.cameras import camera_routes
from sightloop.dashboard.deepstack import deepstack_routes
from sightloop.dashboard.events import event_routes
from sightloop.dashboard.gallery import gallery_routes
from sightloop.dashboard.guard import Guard
from sightloop.dashboard.labelling import labelling_routes
from sightloop.dashboard.monitoring import monitoring_routes
from sightloop.dashboard.responses import explain
from sightloop.dashboard.service import Service


def make_app(service: Service, access: Access) -> FastAPI:
    # FastAPI's own pages would load scripts from the internet.
    app = FastAPI(openapi_url=None)
    app.middleware("http")(Guard(access))
    for kind in SightloopError, sqlite3.Error, OSError, RequestValidationError:
        app.exception_handler(kind)(explain)
    for routes in camera_routes, gallery_routes, labelling_routes, event_routes, deepstack_routes, monitoring_routes:
        app.include_router(routes(service))
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app
