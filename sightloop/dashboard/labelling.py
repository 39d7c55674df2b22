"""Recording a held-out clip, and confirming its labels."""

from typing import Any

import numpy as np
from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, ConfigDict, Field

from sightloop.core.boxes import areas, as_boxes, rescale
from sightloop.core.types import Region
from sightloop.dashboard.service import Service
from sightloop.owner.clips import can_record, record_clip
from sightloop.storage.clips import Clip, clips, waiting_clip
from sightloop.storage.run import Camera, Run
from sightloop.stream.changes import announce_change


class Recording(BaseModel):
    seconds: float = Field(ge=5, le=86400)


class Drawn(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    box: tuple[float, float, float, float]
    class_id: int = Field(ge=0)
    ignore: bool = False


class Confirmation(BaseModel):
    boxes: list[Drawn] | None = Field(max_length=1000)


def labelling_routes(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/api/cameras/{id}/clip")

    @routes.get("")
    def latest(id: int) -> Any:
        with service.camera(id) as (run, camera):
            clip, waiting = next((each for each in clips(run, camera) if each.frames), None), waiting_clip(run, camera)
            recordable = id in service.near and can_record(camera)
            about = {"recordable": recordable, "recording": waiting and waiting.seconds, "given": service.given == id}
            return {**about, "clip": clip and _described(clip, run.classes)}

    @routes.post("")
    def record(id: int, recording: Recording) -> Any:
        with service.camera(id) as chosen:
            record_clip(*chosen, recording.seconds)
        return {}

    @routes.get("/{clip}/{index}")
    def picture(id: int, clip: int, index: int) -> Response:
        with service.camera(id) as chosen:
            return Response(_holding(*chosen, clip, index).jpeg(index), media_type="image/jpeg")

    @routes.post("/{clip}/{index}")
    def confirm(id: int, clip: int, index: int, confirmation: Confirmation) -> Any:
        with service.camera(id) as (run, camera):
            chosen, drawn = _holding(run, camera, clip, index), confirmation.boxes or []
            corners = np.sort(as_boxes(each.box for each in drawn).reshape(-1, 2, 2), axis=1).reshape(-1, 4)
            boxes = rescale(corners, chosen.size(), chosen.size())
            if any(each.class_id >= len(run.classes) for each in drawn) or (areas(boxes) <= 0).any():
                raise HTTPException(422, "each box needs one of the run's classes, and some area within the picture")
            rows = zip(boxes.tolist(), drawn, strict=True)
            regions = [Region(tuple(box), each.class_id, None if each.ignore else 1.0) for box, each in rows]
            chosen.confirm(run.classes, index, None if confirmation.boxes is None else regions)
            announce_change(run, camera)
        return {}

    return routes


def _holding(run: Run, camera: Camera, clip: int, index: int) -> Clip:
    for each in clips(run, camera):
        if each.id == clip and 0 <= index < (each.frames or 0):
            return each
    raise HTTPException(404, "there is no such frame")


def _described(clip: Clip, classes: list[str]) -> dict[str, Any]:
    confirmed, frames = clip.confirmed(classes), []
    for index in range(clip.frames or 0):
        found, regions = clip.suggested(index), confirmed.get(index)
        rows = zip(found.boxes.tolist(), found.classes.tolist(), strict=True) if found else ()
        suggested = [Drawn(box=box, class_id=class_id) for box, class_id in rows]
        own = [Drawn(box=each.box, class_id=each.class_id, ignore=not each.label) for each in regions or ()]
        frames.append(
            {"suggested": None if found is None else suggested, "confirmed": None if regions is None else own}
        )
    return {"id": clip.id, "size": clip.size(), "frames": frames}
