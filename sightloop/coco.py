"""Reading labels in COCO format."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import msgspec

from sightloop.classes import CLASS_GROUPS
from sightloop.errors import InputError
from sightloop.types import Region

_MOST_BYTES = 500_000_000
_Id = int | str


class Image(msgspec.Struct):
    id: _Id
    file_name: str = ""
    width: float | None = None
    height: float | None = None


class _Annotation(msgspec.Struct):
    image_id: _Id
    category_id: _Id
    bbox: tuple[float, float, float, float]
    iscrowd: bool | int | None = False
    ignore: bool | int | None = False


class _Category(msgspec.Struct):
    id: _Id
    name: str


class _Coco(msgspec.Struct):
    images: list[Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_coco(path: Path, classes: Sequence[str]) -> list[tuple[Image, list[Region]]]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is too large for a label file: the limit is 500 MB")
        coco = msgspec.convert(json.loads(path.read_bytes()), _Coco, strict=False)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{path} is not a COCO label file: {error}") from None

    names = {str(category.id): category.name.strip().lower() for category in coco.categories}
    regions: dict[str, list[Region]] = {str(image.id): [] for image in coco.images}
    if len(regions) < len(coco.images):
        raise InputError(f"{path}: two images have the same id")
    for number, annotation in enumerate(coco.annotations, 1):
        image, name = str(annotation.image_id), names.get(str(annotation.category_id))
        x, y, width, height = annotation.bbox
        if image not in regions or name is None:
            raise InputError(f"{path}: annotation {number} names an image or a category that the file doesn't list")
        if not all(map(math.isfinite, annotation.bbox)) or min(width, height) < 0:
            raise InputError(f"{path}: annotation {number} has an impossible bbox, {list(annotation.bbox)}")
        label = None if annotation.iscrowd or annotation.ignore else 1.0
        regions[image] += [
            Region((x, y, x + width, y + height), class_id, label)
            for class_id, wanted in enumerate(classes)
            if name == wanted or name in CLASS_GROUPS.get(wanted, ())
        ]
    if not any(region.label for each in regions.values() for region in each):
        raise InputError(
            f"{path} labels no object of the classes {', '.join(classes)}; its classes are {', '.join(names.values())}"
        )
    return [(image, regions[str(image.id)]) for image in coco.images]
