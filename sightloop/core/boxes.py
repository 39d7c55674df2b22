"""Geometry on (n, 4) arrays of corners. In NumPy, so that serving on a CPU never imports torch."""

from collections.abc import Iterable
from typing import Any

import numpy as np


def as_boxes(boxes: Iterable[Any]) -> np.ndarray:
    return np.array(list(boxes), np.float32).reshape(-1, 4)


def sides(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] + boxes[..., :2]) / 2


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def corners(centre: np.ndarray, side: np.ndarray) -> np.ndarray:
    return np.concatenate([centre - side / 2, centre + side / 2], axis=-1)


def xywh(boxes: np.ndarray) -> np.ndarray:
    """COCO's form: left, top, width, height."""
    return np.concatenate([boxes[..., :2], sides(boxes)], axis=-1)


def rescale(boxes: np.ndarray, old: tuple[float, float], new: tuple[float, float]) -> np.ndarray:
    """From a canvas of one width and height to another, clipped to it."""
    limits = np.array([*new, *new], np.float32)
    return np.clip(boxes * (limits / np.array([*old, *old], np.float32)), 0, limits)


def mirror(boxes: np.ndarray, width: float) -> np.ndarray:
    return np.stack([width - boxes[:, 2], boxes[:, 1], width - boxes[:, 0], boxes[:, 3]], axis=1)


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(len(first), len(second)) shared areas."""
    width = np.minimum.outer(first[:, 2], second[:, 2]) - np.maximum.outer(first[:, 0], second[:, 0])
    height = np.minimum.outer(first[:, 3], second[:, 3]) - np.maximum.outer(first[:, 1], second[:, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(len(first), len(second)) intersections over unions."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9)


def window(box: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns of an image that a box touches."""
    left, top = max(int(box[0]), 0), max(int(box[1]), 0)
    return slice(top, max(int(np.ceil(box[3])), top)), slice(left, max(int(np.ceil(box[2])), left))
