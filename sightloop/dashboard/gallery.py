"""The gallery of tracklets, and its one correction."""

import base64
from typing import Annotated, Any

import cv2
import numpy as np
from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from sightloop.core.batch import Example
from sightloop.core.boxes import centres, rescale, sides
from sightloop.core.corrections import Rejection
from sightloop.core.pictures import compress, decompress, resize, size_of
from sightloop.core.types import Region
from sightloop.dashboard.service import Service
from sightloop.owner.gallery import GalleryItem, gallery_items
from sightloop.owner.steering import correct
from sightloop.storage.controls import read_corrections

_PAGE = 12
_CROPS = 6
_SIDE = 96


class Correction(BaseModel):
    batch: int = Field(ge=0, lt=2**62)
    track: int = Field(ge=0, lt=2**62)
    rejected: bool


def gallery_routes(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/api/cameras/{id}/gallery")

    @routes.get("")
    def page(id: int, before: Annotated[int | None, Query(ge=1, lt=2**62)] = None) -> Any:
        with service.camera(id) as (run, camera):
            shown, classes = gallery_items(run, camera, before, _PAGE), run.classes
            named = {(each.batch, each.track) for each in read_corrections(run, camera).rejections}
        pictures: dict[Example, np.ndarray] = {}

        def crop(example: Example, region: Region) -> dict[str, Any]:
            if example not in pictures:
                pictures[example] = decompress(example.jpeg)
            return _crop(pictures[example], example, region)

        def described(item: GalleryItem) -> dict[str, Any]:
            regions = [region for _, region in item.sightings]
            return {
                "batch": item.batch,
                "track": item.track,
                "class": classes[regions[0].class_id],
                "boxes": len(regions),
                "missed": sum(region.origin.name == "MISSED" for region in regions),
                "rejected": (item.batch, item.track) in named,
                "ruled_out": not any(region.label for region in regions),
                "crops": [crop(*item.sightings[at]) for at in _spread(regions)],
            }

        return list(map(described, shown))

    @routes.get("/corrections")
    def corrections(id: int) -> Any:
        """All of them, newest tracklet first. They outlast their pictures in the buffer."""
        with service.camera(id) as (run, camera):
            rejections = sorted(read_corrections(run, camera).rejections, key=lambda each: -each.batch)
            return [_described_rejection(each, run.classes) for each in rejections]

    @routes.post("")
    def change(id: int, correction: Correction) -> Any:
        with service.camera(id) as chosen:
            correct(*chosen, correction.batch, correction.track, correction.rejected)
        return {}

    return routes


def _described_rejection(rejection: Rejection, classes: list[str]) -> dict[str, Any]:
    return {
        "batch": rejection.batch,
        "track": rejection.track,
        "class": classes[rejection.class_id],
        "box": rejection.box.astype(float).round(3).tolist(),
        "jpeg": base64.b64encode(compress(rejection.picture(), 90)).decode(),
    }


def _spread(regions: list[Region]) -> list[int]:
    """From each stretch of the tracklet, a box that the base missed if there is one."""
    stretches = np.array_split(np.arange(len(regions)), min(_CROPS, len(regions)))
    return [
        min(each.tolist(), key=lambda at: ("MISSED", "DETECTED", "INTERPOLATED").index(regions[at].origin.name))
        for each in stretches
    ]


def _crop(image: np.ndarray, example: Example, region: Region) -> dict[str, Any]:
    box = rescale(np.array(region.box), example.size, size_of(image))
    side = max(round(1.3 * float(sides(box).max())), 8)
    patch = resize(cv2.getRectSubPix(image, (side, side), (centres(box) - 0.5).tolist()), (_SIDE, _SIDE))
    jpeg = base64.b64encode(compress(patch, 85)).decode()
    return {"jpeg": jpeg, "sides": (sides(box) / side).round(3).tolist(), "origin": region.origin.name.lower()}
