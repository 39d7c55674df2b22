"""Resizing and compressing (height, width, 3) RGB bytes."""

import cv2
import numpy as np

from sightloop.core.types import Size


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def fit_within(size: tuple[float, float], longest: int) -> Size:
    """The same proportions, shrunk if need be so that no side exceeds `longest`."""
    scale = min(1, longest / max(size))
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def resize(image: np.ndarray, size: Size) -> np.ndarray:
    # Halving first avoids aliasing, at a fraction of what area interpolation costs at other ratios.
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return image if size_of(image) == size else cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def compress(image: np.ndarray, quality: int = 93) -> bytes:
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return jpeg.tobytes()


def decompress(jpeg: bytes) -> np.ndarray:
    image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
    if image is None:
        raise ValueError("not a picture")
    return image


def grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
