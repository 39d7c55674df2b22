"""A held-out clip's labels, by frame."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from sightloop.coco import Image, read_coco
from sightloop.errors import InputError
from sightloop.types import Region, Size


@dataclass(frozen=True)
class Labels:
    regions: dict[int, list[Region]]
    """By frame index. Frames that aren't listed aren't scored."""
    sizes: dict[int, Size]
    """Where the file gives them."""


def read_labels(path: Path, classes: Sequence[str]) -> Labels:
    labelled = read_coco(path, classes)
    frames = dict(zip(_frame_indices([image for image, _ in labelled], path), labelled, strict=True))
    sizes = {index: (round(i.width), round(i.height)) for index, (i, _) in frames.items() if i.width and i.height}
    return Labels({index: regions for index, (_, regions) in frames.items()}, sizes)


def _frame_indices(images: Sequence[Image], path: Path) -> list[int]:
    """Labelling tools number their ids as they like, and keep the frame's number in its file name."""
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
    return list(map(int, indices))
