"""The detection request of DeepStack and CodeProject.AI, so that other recorders can use what was learned."""

import io
import threading
import time
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Form, UploadFile
from fastapi.responses import JSONResponse
from PIL import Image

from sightloop.config import Settings
from sightloop.core.deployment import THRESHOLD
from sightloop.core.errors import InputError, SightloopError
from sightloop.core.pictures import fit_within, resize
from sightloop.core.tiers import Tier
from sightloop.core.types import Frame
from sightloop.dashboard.service import Service
from sightloop.serving.offline import OfflinePredictors
from sightloop.serving.predictor import Predictor
from sightloop.serving.results import rounded
from sightloop.storage.run import Run
from sightloop.stream.decode import LONGEST_SIDE, MOST_PIXELS, TOO_LARGE

_RELOAD_SECONDS = 60.0
"""After which a camera's version and corrections are read from the run again."""
_MOST_WAITING = 16
"""Each holds one of the threads that the page and the monitors need too."""
_Confidence = Annotated[float, Form(ge=0, le=1)]


@dataclass(frozen=True)
class _Loaded:
    predictor: Predictor
    until: float


class _Detectors:
    """One frame at a time. They run in the dashboard's process, on the CPU."""

    def __init__(self, service: Service) -> None:
        self._folder, self._lock = service.folder, threading.Lock()
        self._loaded: dict[str, _Loaded] = {}
        self._first: OfflinePredictors | None = None

    def answer(self, name: str | None, upload: UploadFile, least_score: float) -> dict[str, Any]:
        started = time.monotonic()
        with Run(self._folder) as run:
            camera, classes = run.camera(name).name, run.classes
        with self._lock:
            frame = _frame(upload.file.read())
            found = self._predictor(camera).predict(frame).found.above(least_score)
        corners = "x_min", "y_min", "x_max", "y_max"
        predictions = [
            {"label": label, "confidence": score, **dict(zip(corners, map(round, box), strict=True))}
            for label, score, box in rounded(found, classes)
        ]
        milliseconds = round(1000 * (time.monotonic() - started))
        times = dict.fromkeys(("inferenceMs", "processMs", "analysisRoundTripMs"), milliseconds)
        about = {"count": len(predictions), "command": "detect", "moduleId": "sightloop", "moduleName": "sightloop"}
        return {"success": True, "predictions": predictions, **about, **times}

    def _predictor(self, camera: str) -> Predictor:
        if camera not in self._loaded or time.monotonic() > self._loaded[camera].until:
            base = self._first.base if self._first else None
            predictors = OfflinePredictors(self._folder, Settings(device="cpu"), Tier.FAST, camera, loaded=base)
            self._first = self._first or predictors
            fresh = predictors.predictor_for(None)
            # The earlier one has kept its background up, and the stored one may be of another time of day.
            predictor = self._loaded[camera].predictor if camera in self._loaded else fresh
            predictor.versions, predictor.corrections = fresh.versions, fresh.corrections
            self._loaded[camera] = _Loaded(predictor, time.monotonic() + _RELOAD_SECONDS)
        return self._loaded[camera].predictor


def deepstack_routes(service: Service) -> APIRouter:
    routes, detectors = APIRouter(prefix="/v1/vision"), _Detectors(service)
    waiting = threading.Semaphore(_MOST_WAITING)

    def respond(camera: str | None, image: UploadFile, least_score: float) -> JSONResponse:
        if not waiting.acquire(blocking=False):
            return _failure(503, f"{_MOST_WAITING} pictures are waiting already")
        try:
            return JSONResponse(detectors.answer(camera, image, least_score))
        except SightloopError as error:
            return _failure(400, str(error))
        finally:
            waiting.release()

    @routes.api_route("/custom/list", methods=["GET", "POST"])
    def cameras() -> Any:
        with Run(service.folder) as run:
            return {"success": True, "models": [camera.name for camera in run.cameras()]}

    @routes.post("/custom/{camera:path}")
    def detect_for(camera: str, image: UploadFile, min_confidence: _Confidence = THRESHOLD) -> JSONResponse:
        return respond(camera, image, min_confidence)

    @routes.post("/detection")
    def detect(image: UploadFile, min_confidence: _Confidence = THRESHOLD) -> JSONResponse:
        """For a run's only camera."""
        with Run(service.folder) as run:
            if len(run.cameras()) > 1:
                return _failure(400, "the run has several cameras, so ask /v1/vision/custom/CAMERA")
        return respond(None, image, min_confidence)

    return routes


def _failure(status: int, why: str) -> JSONResponse:
    return JSONResponse({"success": False, "error": why, "predictions": []}, status)


def _frame(content: bytes) -> Frame:
    try:
        with Image.open(io.BytesIO(content), formats=["JPEG", "PNG", "BMP", "WEBP"]) as picture:
            if picture.width * picture.height > MOST_PIXELS:
                raise InputError(f"the image is too large: {TOO_LARGE}")
            image = resize(np.array(picture.convert("RGB")), fit_within(picture.size, LONGEST_SIDE))
            return Frame(image, picture.size, time=time.monotonic())
    except OSError, ValueError, Image.DecompressionBombError:
        raise InputError("the image must be a whole JPEG, PNG, BMP or WebP file") from None
