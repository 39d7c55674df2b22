"""Labels in COCO format, and what every format of labels needs."""

import json
import math
import operator
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from sightloop.core.classes import CLASS_GROUPS, usual_name
from sightloop.core.errors import InputError
from sightloop.core.types import Box, Region, Size

MOST_LABEL_BYTES = 500_000_000
FROM_DASHBOARD = "Confirmed by the camera's owner"
"""The description of a file of labels that were made in the dashboard."""
_MOST_FRACTION = 2
"""The furthest that a box in fractions of the picture can reach, if its centre is taken for its corner."""
_Id = int | str
_Side = Annotated[float, msgspec.Meta(ge=0, le=1e6)]


class Image(msgspec.Struct):
    id: _Id
    file_name: str = ""
    width: _Side | None = None
    height: _Side | None = None


class _Annotation(msgspec.Struct):
    image_id: _Id
    category_id: _Id
    bbox: tuple[float, float, float, float]
    iscrowd: bool | int | None = False
    ignore: bool | int | None = False
    attributes: object = None

    @property
    def box(self) -> Box:
        """CVAT writes a rotated box as it would lie unturned, and its angle as an attribute."""
        x, y, width, height = self.bbox
        degrees = self.attributes.get("rotation") if isinstance(self.attributes, dict) else None
        return around_rotated((x, y, x + width, y + height), degrees if isinstance(degrees, int | float) else 0)


class _Category(msgspec.Struct):
    id: _Id
    name: str


class _Coco(msgspec.Struct):
    images: list[Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_label_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MOST_LABEL_BYTES:
            raise InputError(f"{path} is too large for a label file: the limit is 500 MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None


def is_from_dashboard(path: Path) -> bool:
    with path.open("rb") as file:
        return FROM_DASHBOARD.encode() in file.read(100)


def around_rotated(box: Box, degrees: float, is_ellipse: bool = False) -> Box:
    """The upright box around a box, or around the ellipse inside it, that is turned about its centre."""
    left, top, right, bottom = box
    if not degrees or right < left or bottom < top:
        return box
    angle = math.radians(degrees % 360)
    cos, sin, width, height = abs(math.cos(angle)), abs(math.sin(angle)), right - left, bottom - top
    combine = math.hypot if is_ellipse else operator.add
    across, down = combine(width * cos, height * sin) / 2, combine(width * sin, height * cos) / 2
    x, y = (left + right) / 2, (top + bottom) / 2
    return x - across, y - down, x + across, y + down


class ClassMatcher:
    """Makes regions of a file's boxes by the names of their classes, and complains if none is wanted."""

    def __init__(self, path: Path, classes: Sequence[str], listed: Iterable[str] = ()) -> None:
        self._path, self._classes = path, classes
        self._seen, self._found = dict.fromkeys(name.strip().lower() for name in listed), False
        self._furthest = 0.0

    def regions(self, name: str, box: Box, counts: bool, where: str) -> list[Region]:
        """One for each wanted class that the name falls under. What doesn't count is an area to ignore."""
        if not all(map(math.isfinite, box)) or box[2] < box[0] or box[3] < box[1]:
            raise InputError(f"{where} has an impossible bbox")
        self._seen[name.strip().lower()], self._furthest = None, max(self._furthest, *box)
        name, classes = usual_name(name), map(usual_name, self._classes)
        wanted = [at for at, each in enumerate(classes) if name == each or name in CLASS_GROUPS.get(each, ())]
        self._found |= bool(wanted and counts)
        return [Region(box, class_id, 1.0 if counts else None) for class_id in wanted]

    def check(self) -> None:
        if not self._found:
            wanted, seen = ", ".join(self._classes), ", ".join(list(self._seen)[:100]) or "none"
            raise InputError(f"{self._path} labels no object of the classes {wanted}; its classes are {seen}")
        if self._furthest <= _MOST_FRACTION:
            raise InputError(f"{self._path} gives its boxes in fractions of the picture, where its format has pixels")


def read_coco(path: Path, classes: Sequence[str], may_be_empty: bool = False) -> list[tuple[Image, list[Region]]]:
    try:
        coco = msgspec.convert(json.loads(read_label_bytes(path)), _Coco, strict=False)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{path} is not a COCO label file: {error}") from None

    names = {str(category.id): category.name for category in coco.categories}
    regions: dict[str, list[Region]] = {str(image.id): [] for image in coco.images}
    if len(regions) < len(coco.images):
        raise InputError(f"{path}: two images have the same id")
    matcher = ClassMatcher(path, classes, names.values())
    for number, each in enumerate(coco.annotations, 1):
        image, name = str(each.image_id), names.get(str(each.category_id))
        if image not in regions or name is None:
            raise InputError(f"{path}: annotation {number} names an image or a category that the file doesn't list")
        counts = not (each.iscrowd or each.ignore)
        regions[image] += matcher.regions(name, each.box, counts, f"{path}: annotation {number}")
    if not may_be_empty:
        matcher.check()
    return [(image, regions[str(image.id)]) for image in coco.images]


def coco_json(
    description: str, images: Iterable[tuple[int, str, Size, Sequence[Region]]], classes: Sequence[str]
) -> bytes:
    """Each image is its id, file name, size and regions."""
    listed, annotations = [], list[dict[str, object]]()
    for id, name, (width, height), regions in images:
        listed.append({"id": id, "file_name": name, "width": width, "height": height})
        for region in regions:
            left, top, right, bottom = region.box
            box = [round(side, 2) for side in (left, top, right - left, bottom - top)]
            own = {"id": len(annotations) + 1, "image_id": id, "category_id": region.class_id + 1}
            annotations.append(
                {**own, "bbox": box, "area": round(box[2] * box[3], 2), "iscrowd": int(not region.label)}
            )
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    coco = {
        "info": {"description": description},
        "images": listed,
        "annotations": annotations,
        "categories": categories,
    }
    return json.dumps(coco).encode()
