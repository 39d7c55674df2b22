"""Prometheus metrics, and a health check."""

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    disable_created_metrics,
    generate_latest,
)

from sightloop.dashboard.service import Service
from sightloop.owner.status import camera_status
from sightloop.service.health import problems_of
from sightloop.service.messages import State
from sightloop.storage.run import Run

_GAUGES = {
    "camera_up": "1 while frames arrive",
    "frames_per_second": "Over the last 5 seconds",
    "delay_seconds": "From the latest frame's arrival to its answer",
    "serving_version": "The one that answers frames. 0 is the base",
    "learning_paused": "1 while it is, for whatever reason",
    "buffer_bytes": "Held in the replay buffer",
    "heldout_ap50": "Of the model that answers frames, in percent",
    "heldout_best_ap50": "Of the best tier, in percent",
    "heldout_base_ap50": "Of the base, in percent",
    "next_model_seconds": "A rough estimate, for a camera that stays busy",
    "episodes_waiting": "Recorded, and not yet labelled",
}


def monitoring_routes(service: Service) -> APIRouter:
    disable_created_metrics()  # They are made anew for each request.
    routes = APIRouter()

    @routes.get("/metrics")
    def metrics() -> Response:
        with Run(service.folder) as run:
            return Response(_metrics(run, service.state(run) or State({}, {})), media_type=CONTENT_TYPE_LATEST)

    @routes.get("/health")
    def health() -> Response:
        with Run(service.folder) as run:
            problems = problems_of(run, service.state(run))
        return JSONResponse({"healthy": not problems, "problems": problems}, 503 if problems else 200)

    return routes


def _metrics(run: Run, state: State) -> bytes:
    registry = CollectorRegistry()
    gauges = {name: Gauge(f"sightloop_{name}", text, ["camera"], registry=registry) for name, text in _GAUGES.items()}
    frames = Counter("sightloop_frames", "By the model that answered", ["camera", "model"], registry=registry)
    dropped = Counter("sightloop_dropped_frames", "Passed over for a newer one", ["camera"], registry=registry)
    episodes = Counter("sightloop_episodes", "By what became of them", ["camera", "outcome"], registry=registry)
    restarts = Counter("sightloop_restarts", "After a death or a hang", ["worker"], registry=registry)
    for camera in run.cameras():
        status, live = camera_status(run, camera, most=1), state.cameras.get(camera.id)
        scores = [point.ap50 for point in status.history] or [None]
        values: list[float | None] = [live.link == "up", live.fps, live.age] if live else [None] * 3
        values += [status.answering.version, bool(status.paused), status.buffer_bytes]
        values += [status.answering.ap50, scores[-1], scores[0]]
        values += [status.learning.seconds_to_next_model, status.episodes.waiting]
        episodes.labels(camera.name, "labelled").inc(status.episodes.labelled)
        episodes.labels(camera.name, "dropped").inc(status.episodes.dropped)
        for gauge, value in zip(gauges.values(), values, strict=True):
            if value is not None:
                gauge.labels(camera.name).set(value)
        if live:
            dropped.labels(camera.name).inc(live.dropped)
            for model, count in live.served.items():
                frames.labels(camera.name, model).inc(count)
    for name, worker in state.workers.items():
        restarts.labels(name).inc(worker.restarts)
    return generate_latest(registry)
