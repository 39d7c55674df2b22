"""Histograms of oriented gradients (Dalal and Triggs, CVPR 2005), for every window of a picture at once."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from sightloop.core.boxes import centres, corners, sides
from sightloop.core.pictures import resize, size_of

CELL = 4
"""Half the usual 8 px, which is as good as enlarging the picture twice, at a quarter of the cost."""
BLOCK = 36
"""Values in a block of 2×2 cells."""
STEP = 1.12
"""Between the levels of a pyramid."""
_BINS = 9
_OBJECT_CELLS = 48
_MARGIN = 2
"""Cells of context on each side of the object."""


@dataclass(frozen=True)
class Window:
    """An object's width and height, in the pixels of the level at which it is found."""

    width: float
    height: float

    @classmethod
    def fitting(cls, boxes: np.ndarray) -> Self:
        ratio = float(np.clip(np.median(sides(boxes)[:, 0] / sides(boxes)[:, 1]), 0.2, 5))
        height = CELL * (_OBJECT_CELLS / ratio) ** 0.5
        return cls(ratio * height, height)

    @property
    def blocks(self) -> tuple[int, int]:
        """Rows and columns."""
        return round(self.height / CELL) + 2 * _MARGIN - 1, round(self.width / CELL) + 2 * _MARGIN - 1

    def describe(self, patches: Sequence[np.ndarray]) -> np.ndarray:
        """(patches, features), as `Level.features` would give them."""
        rows, columns = self.blocks
        stacked = blocks(np.concatenate([*patches, patches[0]]))[: len(patches) * (rows + 3)]
        return stacked.reshape(len(patches), rows + 3, columns + 2, BLOCK)[:, 1:-2, 1:-1].reshape(len(patches), -1)

    def cut(self, image: np.ndarray, box: np.ndarray) -> np.ndarray:
        """The window that holds a box, with one more cell all round. Only the box's longer side sets its scale."""
        size = (np.array(self.blocks[::-1]) + 3) * CELL
        longer = int(self.height >= self.width)
        scale = sides(box)[longer] / (self.width, self.height)[longer]
        width, height = np.maximum(np.round(size * scale), 1).astype(int).tolist()
        patch = cv2.getRectSubPix(image, (width, height), (centres(box) - 0.5).tolist())
        return resize(patch, (int(size[0]), int(size[1])))


@dataclass(frozen=True, eq=False)
class Level:
    """One scale of a picture. A window's place is the flat position of its first block among `scores`."""

    blocks: np.ndarray
    scale: np.ndarray
    """This level's pixels for each of the picture's, across and down."""

    def scores(self, window: Window, weights: np.ndarray) -> np.ndarray:
        """A linear classifier's sum for every window: one matrix product, then a sum of shifted planes."""
        rows, columns = window.blocks
        height, width, _ = self.blocks.shape
        planes = (weights.reshape(-1, BLOCK) @ self.blocks.reshape(-1, BLOCK).T).reshape(rows, columns, height, width)
        row, column, down, across = planes.strides
        shape = rows, columns, max(height - rows + 1, 0), max(width - columns + 1, 0)
        return np.lib.stride_tricks.as_strided(planes, shape, (row + down, column + across, down, across)).sum((0, 1))

    def features(self, window: Window, places: np.ndarray) -> np.ndarray:
        rows, columns = window.blocks
        every = np.lib.stride_tricks.sliding_window_view(self.blocks, (rows, columns, BLOCK))
        return every[self._cells(window, places)].reshape(len(places), rows * columns * BLOCK)

    def boxes(self, window: Window, places: np.ndarray) -> np.ndarray:
        cells = np.stack(self._cells(window, places)[::-1], axis=1)
        centre = (cells + (np.array(window.blocks[::-1]) + 1) / 2 - _MARGIN) * CELL
        return corners(centre / self.scale, np.array([window.width, window.height]) / self.scale)

    def _cells(self, window: Window, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.divmod(places, self.blocks.shape[1] - window.blocks[1] + 1)


def pyramid(image: np.ndarray, largest: float, window: Window) -> Iterator[Level]:
    """From `largest` times the picture's size, down to where one window covers it."""
    size, least = np.array(size_of(image)), (np.array(window.blocks[::-1]) + 1 - 2 * _MARGIN) * CELL
    while True:
        scaled = np.round(size * largest / CELL).astype(int) * CELL
        if (scaled < least).any():
            return
        level = resize(image, (int(scaled[0]), int(scaled[1])))
        yield Level(blocks(np.pad(level, _MARGIN * CELL, "edge")), scaled / size)
        largest /= STEP


def blocks(image: np.ndarray) -> np.ndarray:
    """(rows, columns, BLOCK), one cell apart, from grey bytes whose sides `CELL` divides."""
    height, width = image.shape
    # The square root lets an edge in the shade count about as much as one in the sun.
    plain = cv2.LUT(image, np.sqrt(np.arange(256, dtype=np.float32)))
    across, down = cv2.Sobel(plain, cv2.CV_32F, 1, 0, ksize=1), cv2.Sobel(plain, cv2.CV_32F, 0, 1, ksize=1)
    strength, angle = cv2.cartToPolar(across, down)
    angle *= _BINS / np.pi
    lower = angle.astype(np.uint8)
    angle -= lower
    angle *= strength
    # Votes go to half cells, whose blurring then shares each among the cells around it.
    firsts, count = _half_cells(height, width), height * width // 4 * _BINS
    votes = np.zeros(count, np.float32)
    for turn, share in enumerate((strength - angle, angle)):
        bins = cv2.LUT(lower, ((np.arange(256) + turn) % _BINS).astype(np.uint8))
        np.add.at(votes, (firsts + bins).ravel(), share.ravel())
    cells = cv2.pyrDown(votes.reshape(height // 2, width // 2, _BINS))
    joined = np.concatenate([cells[:-1, :-1], cells[:-1, 1:], cells[1:, :-1], cells[1:, 1:]], axis=2)
    return _normalised(np.minimum(_normalised(joined, 1.0), 0.2, out=joined), 0.1)


def _normalised(values: np.ndarray, floor: float) -> np.ndarray:
    values *= 1 / (np.sqrt(np.einsum("ijk,ijk->ij", values, values)) + floor)[..., None]
    return values


@functools.lru_cache(maxsize=64)
def _half_cells(height: int, width: int) -> np.ndarray:
    """For each pixel, where its half cell's bins start."""
    return np.add.outer(np.arange(height) // 2 * (width // 2), np.arange(width) // 2) * _BINS
