"""A held-out clip's labels, by frame, from a file of any format that is read."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

from sightloop.core.coco import Image, read_coco, read_label_bytes
from sightloop.core.errors import InputError
from sightloop.core.types import Size
from sightloop.evaluation.formats import Labels, frame_number, read_cvat, read_mot, read_yolo


def read_labels(path: Path, classes: Sequence[str], frame_sizes: Callable[[], list[Size]] = list) -> Labels:
    """`frame_sizes` gives the clip's, and is called only for formats that leave them or its length unsaid."""
    if path.is_dir():
        return read_yolo(path, classes, frame_sizes())
    # Told by content, since tools and people name them freely. UTF-16 and its mark put bytes in between.
    first = read_label_bytes(path)[:4096].translate(None, b"\0\xff\xfe\xef\xbb\xbf").lstrip()[:1]
    if first == b"<":
        labels = read_cvat(path, classes)
    elif first in (b"{", b"[") or path.suffix.lower() == ".json":
        labels = _from_coco(path, classes)
    else:
        labels = read_mot(path, classes)
    return _with_empty_frames(labels, len(frame_sizes())) if labels.sparse else labels


def _with_empty_frames(labels: Labels, length: int) -> Labels:
    """If only every Nth frame has boxes, only every Nth was labelled."""
    first = min(labels.regions)
    step = math.gcd(*(index - first for index in labels.regions)) or 1
    frames = range(first % step, length, step)
    if labels.span:
        frames = range(
            max(labels.span.start + (first - labels.span.start) % step, 0), min(labels.span.stop, length), step
        )
    return Labels({index: [] for index in frames} | labels.regions, labels.sizes)


def _from_coco(path: Path, classes: Sequence[str]) -> Labels:
    labelled = read_coco(path, classes)
    frames = dict(zip(_frame_indices([image for image, _ in labelled], path), labelled, strict=True))
    sizes = {index: (round(i.width), round(i.height)) for index, (i, _) in frames.items() if i.width and i.height}
    return Labels({index: regions for index, (_, regions) in frames.items()}, sizes)


def _frame_indices(images: Sequence[Image], path: Path) -> list[int]:
    """Labelling tools number their ids as they like, and keep the frame's number in its file name."""
    numbers, ids = [frame_number(image.file_name) for image in images], [str(image.id) for image in images]
    indices = ids if None in numbers else list(map(str, numbers))
    # FFmpeg numbers the pictures that it extracts from 1.
    if "0" in ids and [str((number or 0) - 1) for number in numbers] == ids:
        indices = ids
    if not all(index.isdecimal() and len(index) < 19 for index in indices) or len(set(map(int, indices))) < len(images):
        raise InputError(
            f"{path}: each image needs a frame number of its own, at the end of its file_name or as its id"
        )
    return list(map(int, indices))
