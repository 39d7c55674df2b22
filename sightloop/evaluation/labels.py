"""A held-out clip's labels, by frame, from a file, a folder or a zip archive of any format that is read."""

import math
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

from sightloop.core.coco import MOST_LABEL_BYTES, Image, is_from_dashboard, read_coco, read_label_bytes
from sightloop.core.errors import InputError
from sightloop.core.files import files_under
from sightloop.core.types import Size
from sightloop.evaluation.formats import Labels, is_yolo_file, read_cvat, read_mot, read_yolo
from sightloop.evaluation.frame_names import first_number, frame_number

FrameSizes = Callable[[], list[Size]]
_UNPACKED_SUFFIXES = (".json", ".names", ".txt", ".xml", ".yaml")
_MOST_UNPACKED = 200_000


def read_labels(path: Path, classes: Sequence[str], frame_sizes: FrameSizes = list) -> Labels:
    """`frame_sizes` gives the clip's, and is called only where the labels leave them or its length unsaid."""
    if path.is_dir():
        return _from_folder(path, classes, frame_sizes)
    # Told by content, since tools and people name them freely. UTF-16 and its mark put bytes in between.
    start = read_label_bytes(path)[:4096]
    first = start.translate(None, b"\0\xff\xfe\xef\xbb\xbf").lstrip()[:1]
    if start.startswith(b"PK\3\4"):
        return _from_archive(path, classes, frame_sizes)
    if first == b"<":
        labels = read_cvat(path, classes, lambda: len(frame_sizes()))
    elif first in (b"{", b"[") or path.suffix.lower() == ".json":
        labels = _from_coco(path, classes, frame_sizes)
    else:
        labels = read_mot(path, classes)
    return _with_empty_frames(labels, len(frame_sizes())) if labels.sparse else labels


def _from_folder(folder: Path, classes: Sequence[str], frame_sizes: FrameSizes) -> Labels:
    """A file for each frame is YOLO's. Any other format has one file that holds all the labels."""
    files = files_under(folder)
    whole = [file for file in files if file.suffix.lower() in (".json", ".xml") or file.name == "gt.txt"]
    if any(map(is_yolo_file, files)) or not whole:
        return read_yolo(folder, classes, frame_sizes())
    if len(whole) > 1:
        names = ", ".join(str(file.relative_to(folder)) for file in whole[:5])
        raise InputError(f"{folder} holds several label files, so give the one that is meant: {names}")
    return read_labels(whole[0], classes, frame_sizes)


def _from_archive(path: Path, classes: Sequence[str], frame_sizes: FrameSizes) -> Labels:
    with tempfile.TemporaryDirectory(prefix="sightloop-") as scratch:
        # YOLO's names are looked for up to two folders above, which must be our own.
        folder = Path(scratch, "unpacked", "labels")
        _unpack(path, folder)
        try:
            return _from_folder(folder, classes, frame_sizes)
        except InputError as error:
            raise InputError(str(error).replace(str(folder), str(path))) from None


def _unpack(path: Path, folder: Path) -> None:
    """Only what may be labels."""
    folder.mkdir(parents=True)
    try:
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if each.filename.lower().endswith(_UNPACKED_SUFFIXES)]
            if len(members) > _MOST_UNPACKED or sum(each.file_size for each in members) > MOST_LABEL_BYTES:
                raise InputError(f"{path} holds too much: the limit is 500 MB of labels in {_MOST_UNPACKED:,} files")
            archive.extractall(folder, members)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is a zip archive that can't be unpacked: {error}") from None
    if any(map(zipfile.is_zipfile, files_under(folder))):
        raise InputError(f"{path} holds another archive")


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


def _from_coco(path: Path, classes: Sequence[str], frame_sizes: FrameSizes) -> Labels:
    labelled = read_coco(path, classes)
    frames = dict(zip(_frame_indices([image for image, _ in labelled], path, frame_sizes), labelled, strict=True))
    sizes = {index: (round(i.width), round(i.height)) for index, (i, _) in frames.items() if i.width and i.height}
    return Labels({index: regions for index, (_, regions) in frames.items()}, sizes)


def _frame_indices(images: Sequence[Image], path: Path, frame_sizes: FrameSizes) -> list[int]:
    """Labelling tools number their ids as they like, and keep the frame's number in its file name."""
    names, ids = [image.file_name for image in images], [str(image.id) for image in images]
    numbers = [number for number in map(frame_number, names) if number is not None]
    is_one_ahead = "0" in ids and [str(number - 1) for number in numbers] == ids
    if len(numbers) < len(names) or is_one_ahead or is_from_dashboard(path):
        indices = [int(id) for id in ids if id.isdecimal() and len(id) < 19]
    else:
        first = first_number(path, names, lambda: len(frame_sizes()))
        indices = [number - first for number in numbers]
    if len(set(indices)) < len(images):
        raise InputError(
            f"{path}: each image needs a frame number of its own, at the end of its file_name or as its id"
        )
    return indices
