"""What the outputs of the common ONNX exports mean, and telling from a trial run which kind a file is."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from sightloop.core.boxes import corners
from sightloop.core.types import Detections, Size

Outputs = Mapping[str, np.ndarray]
"""By name, in the file's order, and without the batch's axis."""

_LOWEST_SCORE = 0.01
_STRIDES = (8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32)
"""Of a YOLO's grids: the usual ones, and those of the P6 and P2 models."""
_ANCHORS = 3
_QUERIES = 300


@dataclass(frozen=True)
class Layout:
    decode: Callable[[Outputs, Size], Detections]
    """For an input of that size. Boxes are in its pixels, and classes are the model's own."""
    class_count: int | None
    """None if the outputs don't show it."""
    is_stretched: bool = False
    """Whether the picture fills the input. Otherwise it keeps its proportions, and is padded."""
    takes_bgr_bytes: bool = False
    """Blue first, and up to 255. Otherwise red first, and up to 1."""
    overlap: float = 0.5
    """From which the weaker of two boxes is dropped."""


_QUERY_LAYOUT = functools.partial(Layout, is_stretched=True, overlap=0.8)


def recognise(outputs: Outputs, size: Size, named_classes: int) -> Layout | None:
    """`named_classes` is how many the file itself names, as Ultralytics' exports do, or 0."""
    if set(outputs) == {"labels", "boxes", "scores"} and outputs["boxes"].shape == (*outputs["labels"].shape, 4):
        return _QUERY_LAYOUT(_decode_labelled_boxes, None)
    if set(outputs) == {"logits", "pred_boxes"} and len(outputs["logits"]) == _QUERIES:
        return _QUERY_LAYOUT(_decode_logits, outputs["logits"].shape[1])
    table = _first(outputs)
    # A model that segments has a second output. Only its names tell its scores from its masks' coefficients.
    if table.ndim != 2 or (len(outputs) > 1 and not named_classes):
        return None
    return _recognise_grid(table, size, named_classes) or _recognise_list(table, named_classes)


def _recognise_grid(table: np.ndarray, size: Size, named_classes: int) -> Layout | None:
    rows, columns = table.shape
    cells = [len(_cells(size, strides)) for strides in _STRIDES]
    if columns in cells and rows >= 4 + max(named_classes, 1):
        count = named_classes or rows - 4
        return Layout(functools.partial(_decode_yolov8, count), count)
    if columns < 5 + max(named_classes, 1):
        return None
    count = named_classes or columns - 5
    # YOLOv6 has YOLOX's shape and YOLOv5's input. Its objectness is always 1.
    if rows / _ANCHORS in cells or (rows in cells and (table[:, 4] == 1).all()):
        return Layout(functools.partial(_decode_yolov5, count), count)
    if rows == cells[0]:
        is_decoded = np.median(table[:, 0]) > size[0] / 4
        return Layout(functools.partial(_decode_yolov5, count) if is_decoded else _decode_yolox, count, False, True)
    return None


def _recognise_list(table: np.ndarray, named_classes: int) -> Layout | None:
    """Ultralytics' models that need no suppression. Other exporters give the same shapes other meanings."""
    if not named_classes or table.shape[1] < 5:
        return None
    is_in_fractions = ((table[:, :4] > 0) & (table[:, :4] <= 1)).all()
    lists_classes = table.shape[1] >= 6 and (table[:, 5] % 1 == 0).all()
    if lists_classes and is_in_fractions:
        return _QUERY_LAYOUT(_decode_listed_queries, named_classes)
    if lists_classes:
        return Layout(_decode_listed_boxes, named_classes, overlap=0.8)
    if is_in_fractions and table.shape[1] == 4 + named_classes:
        return _QUERY_LAYOUT(_decode_queries, named_classes)
    return None


def _decode_yolox(outputs: Outputs, size: Size) -> Detections:
    """A row a cell: the centre's offset and the sides' logarithms, both in strides, then objectness and scores."""
    table = _first(outputs)
    likely = table[:, 4] >= _LOWEST_SCORE
    table, cells = table[likely], _cells(size, _STRIDES[0])[likely]
    strides = cells[:, 2:]
    boxes = corners((cells[:, :2] + table[:, :2]) * strides, np.exp(table[:, 2:4]) * strides)
    return _scored(boxes, table[:, 4:5] * table[:, 5:])


def _decode_yolov5(classes: int, outputs: Outputs, size: Size) -> Detections:
    """A row an anchor: centre, sides, objectness and scores."""
    table = _first(outputs)
    table = table[table[:, 4] >= _LOWEST_SCORE]
    return _scored(_from_centres(table), table[:, 4:5] * table[:, 5 : 5 + classes])


def _decode_yolov8(classes: int, outputs: Outputs, size: Size) -> Detections:
    """A column a cell: centre, sides and scores."""
    table = _first(outputs).T
    return _scored(_from_centres(table), table[:, 4 : 4 + classes])


def _decode_listed_boxes(outputs: Outputs, size: Size) -> Detections:
    """YOLOv10, YOLO26, and any export with `nms=True`. A row a box: corners, score and class."""
    table = _first(outputs)
    return Detections.of(table[:, :4], table[:, 4], table[:, 5]).above(_LOWEST_SCORE)


def _decode_listed_queries(outputs: Outputs, size: Size) -> Detections:
    """Ultralytics' RT-DETR. A row a box: centre and sides in fractions, score and class."""
    table = _first(outputs)
    return Detections.of(_from_centres(table) * (*size, *size), table[:, 4], table[:, 5]).above(_LOWEST_SCORE)


def _decode_queries(outputs: Outputs, size: Size) -> Detections:
    """Its earlier exports. A row a query: centre and sides in fractions, and scores."""
    table = _first(outputs)
    return _scored(_from_centres(table) * (*size, *size), table[:, 4:])


def _decode_labelled_boxes(outputs: Outputs, size: Size) -> Detections:
    """RT-DETR and D-FINE as their authors export them."""
    return Detections.of(outputs["boxes"], outputs["scores"], outputs["labels"]).above(_LOWEST_SCORE)


def _decode_logits(outputs: Outputs, size: Size) -> Detections:
    """The same two, exported from transformers."""
    return _scored(_from_centres(outputs["pred_boxes"]) * (*size, *size), expit(outputs["logits"]))


def _first(outputs: Outputs) -> np.ndarray:
    return next(iter(outputs.values()))


def _from_centres(table: np.ndarray) -> np.ndarray:
    return corners(table[:, :2], table[:, 2:4])


def _scored(boxes: np.ndarray, scores: np.ndarray) -> Detections:
    """From a score for each box and class."""
    rows, classes = np.nonzero(scores >= _LOWEST_SCORE)
    return Detections.of(boxes[rows], scores[rows, classes], classes)


@functools.lru_cache(16)
def _cells(size: Size, strides: tuple[int, ...]) -> np.ndarray:
    """The column, row and stride of each, in the order of a YOLO's output."""
    width, height = size
    cells = [(x, y, stride) for stride in strides for y in range(height // stride) for x in range(width // stride)]
    return np.array(cells, np.float32).reshape(-1, 3)
