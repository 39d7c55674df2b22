"""Recording held-out clips, and labelling their frames."""

from typing import Any

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, ConfigDict, Field

from sightloop.core.errors import Conflict, InputError
from sightloop.dashboard.responses import as_json
from sightloop.dashboard.service import Service
from sightloop.evaluation.current_labels import current_labels
from sightloop.owner.clips import can_record, cancel_recording, record_clip
from sightloop.owner.labelling import Action, Edit, edit_frame, read_frames
from sightloop.storage.clips import ENOUGH_FRAMES, Clip, clips, waiting_clip
from sightloop.storage.frame_edits import LabelBox, read_frame_edits
from sightloop.storage.run import Camera, Run


class Recording(BaseModel):
    seconds: float = Field(ge=5, le=86400)


class Drawn(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    box: tuple[float, float, float, float]
    class_id: int = Field(ge=0)
    ignore: bool = False


class FrameChange(BaseModel):
    action: Action
    boxes: list[Drawn] = Field(max_length=1000)
    replaces: str = Field(max_length=64)
    revision: str = Field(min_length=1, max_length=64)


def labelling_routes(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/api/cameras/{id}/clips")

    @routes.get("")
    def listing(id: int) -> Any:
        with service.camera(id) as (run, camera):
            waiting, labels = waiting_clip(run, camera), current_labels(run, camera)
            return {
                "can_record": can_record(camera) and service.is_near(run, camera),
                "recording": waiting and {"id": waiting.id, "seconds": waiting.seconds},
                "is_given": labels is not None and labels.origin == "given",
                "scored": labels.clip.id if labels and labels.clip else None,
                "enough_frames": ENOUGH_FRAMES,
                "clips": [_summary(run, clip) for clip in clips(run, camera) if clip.frames],
            }

    @routes.post("")
    def record(id: int, recording: Recording) -> Any:
        with service.camera(id) as (run, camera):
            if waiting_clip(run, camera):
                raise Conflict("a clip is being recorded already")
            record_clip(run, camera, recording.seconds)
        return {}

    @routes.post("/{clip}/cancel")
    def cancel(id: int, clip: int) -> Any:
        with service.camera(id) as (run, camera):
            cancel_recording(run, camera, _clip(run, camera, clip))
        return {}

    @routes.get("/{clip}")
    def frames(id: int, clip: int) -> Response:
        with service.camera(id) as (run, camera):
            found = _clip_holding(run, camera, clip, 0)
            return as_json({"size": found.size(), "frames": read_frames(run, found)})

    @routes.get("/{clip}/{index}")
    def picture(id: int, clip: int, index: int) -> Response:
        with service.camera(id) as (run, camera):
            return Response(_clip_holding(run, camera, clip, index).jpeg(index), media_type="image/jpeg")

    @routes.post("/{clip}/{index}")
    def change(id: int, clip: int, index: int, change: FrameChange) -> Response:
        boxes = [LabelBox(each.box, each.class_id, each.ignore) for each in change.boxes]
        edit = Edit(change.action, boxes, change.replaces, change.revision)
        with service.camera(id) as (run, camera):
            return as_json(edit_frame(run, camera, _clip_holding(run, camera, clip, index), index, edit))

    return routes


def _clip(run: Run, camera: Camera, id: int) -> Clip:
    for clip in clips(run, camera):
        if clip.id == id:
            return clip
    raise HTTPException(404, "there is no such clip; it may have been erased")


def _clip_holding(run: Run, camera: Camera, id: int, index: int) -> Clip:
    clip = _clip(run, camera, id)
    if not 0 <= index < (clip.frames or 0):
        raise HTTPException(404, "there is no such frame")
    return clip


def _summary(run: Run, clip: Clip) -> dict[str, Any]:
    about = {"id": clip.id, "frames": clip.frames}
    try:
        confirmed = len(clip.confirmed(run.classes))
    except InputError as error:
        return {**about, "damage": str(error)}
    drafts = sum(edit.draft is not None for edit in read_frame_edits(run, clip).values())
    return {**about, "confirmed": confirmed, "drafts": drafts}
