"""Resizing and compressing (height, width, 3) RGB bytes."""

import cv2
import numpy as np

from sightloop.core.types import Frame, Size


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def fit_within(size: tuple[float, float], longest: int) -> Size:
    """The same proportions, shrunk if need be so that no side exceeds `longest`."""
    scale = min(1, longest / max(size))
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def resize(image: np.ndarray, size: Size, copies: dict[Size, np.ndarray] | None = None) -> np.ndarray:
    """`copies` keeps each size that is made of this image on the way, for later calls."""
    copies = {} if copies is None else copies
    while size_of(image) != size:
        width, height = size_of(image)
        # Halving first avoids aliasing, at a fraction of what area interpolation costs at other ratios.
        step = (width // 2, height // 2) if width >= 2 * size[0] and height >= 2 * size[1] else size
        if step not in copies:
            copies[step] = cv2.resize(image, step, interpolation=cv2.INTER_LINEAR)
        image = copies[step]
    return image


def resized(frame: Frame, size: Size) -> np.ndarray:
    """Its image, which mustn't be written to. Many steps shrink the same frame, and they share that work."""
    return resize(frame.image, size, frame.copies)


def resized_within(frame: Frame, longest: int) -> np.ndarray:
    return resized(frame, fit_within(size_of(frame.image), longest))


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
