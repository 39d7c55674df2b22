"""Labels as other tools write them: MOTChallenge, CVAT XML and YOLO."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from sightloop.config.yaml_file import YamlFile
from sightloop.core.coco import ClassMatcher, around_rotated, read_label_bytes
from sightloop.core.errors import InputError
from sightloop.core.files import files_under
from sightloop.core.types import Box, Region, Size
from sightloop.evaluation.frame_names import first_number, frame_number

_MOT_CLASSES = {1: "person", 3: "car", 4: "bicycle", 5: "motorcycle"}
_MOT_DISTRACTORS = (2, 7, 8, 12, 13)
"""People on vehicles, still people, lookalikes, reflections and crowds."""
_YOLO_NAMES = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml")
_CVAT_SHAPES = ("box", "ellipse", "mask", "polygon")
_OVERSHOOT = 0.05


@dataclass(frozen=True)
class Labels:
    regions: dict[int, list[Region]]
    """By frame index. Frames that aren't listed aren't scored."""
    sizes: dict[int, Size] = field(default_factory=dict)
    """Where the file gives them."""
    sparse: bool = False
    """Whether the format can't list a frame that has no objects."""
    span: range | None = None
    """The frames that a sparse file covers, if not all."""


def read_mot(path: Path, classes: Sequence[str]) -> Labels:
    """Rows of frame (from 1), track, left, top, width, height, and perhaps flag, class and visibility."""
    listing = path.with_name("labels.txt")  # CVAT writes its own classes beside the rows.
    own = dict(enumerate(_names(listing), 1)) if listing.is_file() and listing != path else {}
    matcher, regions = ClassMatcher(path, classes), defaultdict[int, list[Region]](list)
    for where, row in _rows(path, r"\s*[,;]\s*|\s+"):
        if not 6 <= len(row) <= 10 or not row[0].is_integer() or row[0] < 1:
            hint = ". For YOLO labels give their folder" if len(row) == 5 else ""
            raise InputError(f"{where} is not a MOTChallenge row: frame (from 1), id, left, top, width, height{hint}")
        frame, _, x, y, width, height, flag, kind = [*row, *(1.0, -1.0)[len(row) - 6 :]][:8]
        # Rows of ten hold a place in the world where the others hold a class.
        number = int(kind) if len(row) < 10 and kind.is_integer() else -1
        distracts = not own and number in _MOT_DISTRACTORS
        name = "person" if distracts else (own or _MOT_CLASSES).get(number, f"class {number}")
        if number < 1:
            name = classes[0] if len(classes) == 1 else "person"
        regions[int(frame) - 1] += matcher.regions(
            name, (x, y, x + width, y + height), flag != 0 and not distracts, where
        )
    matcher.check()
    return Labels(dict(regions), sparse=True)


def read_cvat(path: Path, classes: Sequence[str], length: Callable[[], int]) -> Labels:
    """CVAT for images 1.1 or CVAT for video 1.1. `length` gives the clip's."""
    matcher, regions, sizes = ClassMatcher(path, classes), defaultdict[int, list[Region]](list), {}
    try:
        # Expat refuses entities that multiply, and ElementTree fetches none.
        root = ElementTree.fromstring(read_label_bytes(path))
        if root.tag != "annotations":
            raise InputError(f"{path} is XML, but not CVAT's")
        frames = _cvat_frames(root.findall("image"), path, length)
        for parent in (*root.findall("image"), *root.findall("track")):
            if parent.tag == "image":
                frame = frames[parent]
                regions[frame], sizes[frame] = [], (int(parent.attrib["width"]), int(parent.attrib["height"]))
            for shape in parent:
                if shape.tag in _CVAT_SHAPES and shape.get("outside") != "1":
                    index, name = int(shape.get("frame") or frame), shape.get("label") or parent.attrib["label"]
                    regions[index] += matcher.regions(name, _cvat_box(shape), _counts(shape), f"{path}: frame {index}")
        if (size := root.find("meta//original_size")) is not None:
            sizes = dict.fromkeys(regions, (int(size.findtext("width", "")), int(size.findtext("height", ""))))
        first, last = root.findtext("meta//start_frame"), root.findtext("meta//stop_frame")
        span = range(int(first), int(last) + 1) if first and last else None
    except (ElementTree.ParseError, ValueError, LookupError, UnboundLocalError) as error:
        cause = f"an element lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not a CVAT label file: {cause}") from None
    matcher.check()
    return Labels(dict(regions), sizes, root.find("image") is None, span)


def is_yolo_file(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and frame_number(path.name) is not None


def read_yolo(folder: Path, classes: Sequence[str], sizes: Sequence[Size]) -> Labels:
    """A text file a frame, at any depth, with rows of class, centre and sides in fractions of the picture."""
    files = files_under(folder)
    frame_files = list(filter(is_yolo_file, files))
    if not frame_files:
        raise InputError(f"{folder} holds no labels: neither one file of them, nor text files named by their frames")
    first = first_number(folder, [path.name for path in frame_files], lambda: len(sizes))
    places = [*files, *(up / name for up in folder.absolute().parents[:2] for name in _YOLO_NAMES)]
    listing = next((path for path in places if path.name in _YOLO_NAMES and path.is_file()), None)
    if not listing and len(classes) > 1:
        raise InputError(f"{folder} must name its classes, in one of {', '.join(_YOLO_NAMES)}")
    names = _names(listing) if listing else classes
    matcher, regions = ClassMatcher(folder, classes, names), dict[int, list[Region]]()
    for path in frame_files:
        index = (frame_number(path.name) or 0) - first
        if index in regions:
            raise InputError(f"{folder} has two files for frame {index}; one is {path.name}")
        regions[index], (width, height) = [], sizes[min(index, len(sizes) - 1)]
        for where, (kind, *row) in _rows(path, r"\s+"):
            if kind not in range(len(names)):
                raise InputError(f"{where} has class {kind:g}, but {listing or 'the run'} names only {len(names)}")
            left, top, right, bottom = _yolo_box(row, where)
            box = left * width, top * height, right * width, bottom * height
            regions[index] += matcher.regions(names[int(kind)], box, True, where)
    matcher.check()
    return Labels(regions)


def _yolo_box(row: list[float], where: str) -> Box:
    if len(row) in (4, 5):  # The fifth is a score or a track.
        x, y, width, height = row[:4]
        box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    elif len(row) >= 6 and len(row) % 2 == 0:
        box = _around(row)
    else:
        raise InputError(f"{where} is not a YOLO row: a class, then a box or a polygon")
    if not all(-_OVERSHOOT <= side <= 1 + _OVERSHOOT for side in box):
        raise InputError(f"{where} reaches outside the picture: YOLO's numbers are fractions of it, from 0 to 1")
    return max(box[0], 0), max(box[1], 0), min(box[2], 1), min(box[3], 1)


def _cvat_frames(
    images: list[ElementTree.Element], path: Path, length: Callable[[], int]
) -> dict[ElementTree.Element, int]:
    """An id is a picture's position in its task, which is its frame only if the task has every one from the start."""
    names, ids = [image.get("name", "") for image in images], [int(image.attrib["id"]) for image in images]
    numbers = [number for number in map(frame_number, names) if number is not None]
    if not images or len(set(numbers)) < len(images):
        return dict(zip(images, ids, strict=True))
    offsets = {number - id for number, id in zip(numbers, ids, strict=True)}
    is_named_as_frame = all(name.startswith("frame_") for name in names)
    if offsets in ({0}, {1}) or (len(offsets) == 1 and not is_named_as_frame):
        return dict(zip(images, ids, strict=True))
    first = first_number(path, names, length)
    return {image: number - first for image, number in zip(images, numbers, strict=True)}


def _cvat_box(shape: ElementTree.Element) -> Box:
    def numbers(*keys: str) -> list[float]:
        return [float(shape.attrib[key]) for key in keys]

    degrees = float(shape.get("rotation", 0))
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return left, top, left + width, top + height
    if shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        return around_rotated((x - across, y - down, x + across, y + down), degrees, is_ellipse=True)
    if shape.tag == "polygon":
        return _around(list(map(float, re.split("[,;]", shape.attrib["points"]))))
    return around_rotated(_around(numbers("xtl", "ytl", "xbr", "ybr")), degrees)


def _counts(shape: ElementTree.Element) -> bool:
    marks = (each.text or "" for each in shape if each.get("name") in ("ignore", "ignored", "iscrowd", "is_crowd"))
    return not any(mark.lower() in ("true", "1") for mark in marks)


def _around(points: Sequence[float]) -> Box:
    return min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])


def _names(path: Path) -> list[str]:
    if path.suffix != ".yaml":
        return [line for line in map(str.strip, _text(path).splitlines()) if line]
    names = YamlFile(path).values.get("names", [])
    return (
        [str(names.get(str(at), "")) for at in range(len(names))] if isinstance(names, dict) else list(map(str, names))
    )


def _rows(path: Path, separator: str) -> Iterator[tuple[str, list[float]]]:
    """Each with words for where it is. Blank lines, comments and a header are passed over."""
    started = False
    for number, line in enumerate(_text(path).splitlines(), 1):
        line = line.replace('"', "").strip().rstrip(",; \t")
        cells = re.split(separator, line.replace(",", ".") if ";" in line else line)
        if (
            not line
            or line.startswith("#")
            or (not started and sum(cell[:1].isdigit() for cell in cells) < min(len(cells), 4))
        ):
            continue
        started = True
        try:
            yield f"{path}, line {number}", [float(each) for each in cells]
        except ValueError:
            raise InputError(f"{path}, line {number} must hold only numbers, with a point for decimals") from None


def _text(path: Path) -> str:
    try:
        return read_label_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not a label file in UTF-8") from None
