"""Reading a held-out clip's labels from a COCO file."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import msgspec

from sightloop.errors import InputError
from sightloop.models.hub import CLASS_GROUPS
from sightloop.types import Region, Size

_MOST_BYTES = 500_000_000
_Id = int | str


class _Image(msgspec.Struct):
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
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


@dataclass(frozen=True)
class Labels:
    regions: dict[int, list[Region]]
    """By frame index. Frames that aren't listed aren't scored."""
    sizes: dict[int, Size]
    """Where the file gives them."""


def read_labels(path: Path, classes: Sequence[str]) -> Labels:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is too large for a label file: the limit is 500 MB")
        coco = msgspec.convert(json.loads(path.read_bytes()), _Coco, strict=False)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{path} is not a COCO label file: {error}") from None

    frames = _frame_indices(coco.images, path)
    names = {str(category.id): category.name.strip().lower() for category in coco.categories}
    regions: dict[int, list[Region]] = {frame: [] for frame in frames.values()}
    for number, annotation in enumerate(coco.annotations, 1):
        frame, name = frames.get(str(annotation.image_id)), names.get(str(annotation.category_id))
        x, y, width, height = annotation.bbox
        if frame is None or name is None:
            raise InputError(f"{path}: annotation {number} names an image or a category that the file doesn't list")
        if not all(map(math.isfinite, annotation.bbox)) or min(width, height) < 0:
            raise InputError(f"{path}: annotation {number} has an impossible bbox, {list(annotation.bbox)}")
        label = None if annotation.iscrowd or annotation.ignore else 1.0
        regions[frame] += [
            Region((x, y, x + width, y + height), class_id, label)
            for class_id, wanted in enumerate(classes)
            if name == wanted or name in CLASS_GROUPS.get(wanted, ())
        ]
    if not any(region.label for each in regions.values() for region in each):
        raise InputError(
            f"{path} labels no object of the classes {', '.join(classes)}; its classes are {', '.join(names.values())}"
        )
    sizes = {frames[str(i.id)]: (round(i.width), round(i.height)) for i in coco.images if i.width and i.height}
    return Labels(regions, sizes)


def _frame_indices(images: Sequence[_Image], path: Path) -> dict[str, int]:
    """By image id. Labelling tools number their ids as they like, and keep the frame's number in its file name."""
    numbers = [re.findall(r"\d+", PureWindowsPath(image.file_name).stem)[-1:] for image in images]
    ids = [str(image.id) for image in images]
    indices = [number[0] for number in numbers] if all(numbers) else ids
    # FFmpeg numbers the pictures that it extracts from 1.
    if all(numbers) and "0" in ids and [str(int(index) - 1) for index in indices] == ids:
        indices = ids
    if not all(index.isdecimal() for index in indices) or len(set(map(int, indices))) < len(images):
        raise InputError(
            f"{path}: each image needs a frame number of its own, at the end of its file_name or as its id"
        )
    return {str(image.id): int(index) for image, index in zip(images, indices, strict=True)}
