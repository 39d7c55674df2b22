"""Choosing a few dozen frames from all over a held-out clip."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from sightloop.core.pictures import compress, decompress, fit_within, resize, size_of
from sightloop.core.types import Frame, Size

OFFERED = 36
_BACKGROUND_FRAMES = 24


class Sampler:
    """Keeps a bounded, evenly spread number of the frames that it is given."""

    MOST = 240

    def __init__(self) -> None:
        self.jpegs: list[bytes] = []
        self._size: Size | None = None
        self._seen, self._step = 0, 1

    def add(self, frame: Frame) -> None:
        if size_of(frame.image) != self._size:
            self.jpegs, self._size, self._seen, self._step = [], size_of(frame.image), 0, 1
        if not frame.damaged and self._seen % self._step == 0:
            self.jpegs.append(compress(frame.image))
        self._seen += 1
        if len(self.jpegs) > self.MOST:
            self.jpegs, self._step = self.jpegs[::2], 2 * self._step


def choose_pictures(sampler: Sampler) -> tuple[list[bytes], bytes]:
    """The frames to offer for labelling and their background, as JPEGs."""
    chosen = [sampler.jpegs[at] for at in _spread_out(sampler.jpegs)]
    step = math.ceil(len(sampler.jpegs) / _BACKGROUND_FRAMES)
    pictures = [decompress(jpeg) for jpeg in sampler.jpegs[::step]]
    background = np.median([resize(each, fit_within(size_of(each), 960)) for each in pictures], axis=0).astype(np.uint8)
    return chosen, compress(background)


def _spread_out(jpegs: Sequence[bytes]) -> list[int]:
    """One from the middle half of each equal stretch of the clip: the one that is least like those before.

    No detector has a say, so what they all miss is offered too.
    """
    thumbnails = np.array([resize(decompress(jpeg), (64, 48)).ravel() for jpeg in jpegs], np.float32)
    chosen, distances = [], np.full(len(jpegs), np.inf)
    edges = np.linspace(0, len(jpegs), min(OFFERED, len(jpegs)) + 1).astype(int)
    for start, end in itertools.pairwise(edges.tolist()):
        margin = (end - start + 1) // 4
        middle = slice(start + margin, end - margin)
        index = middle.start + int(distances[middle].argmax())
        chosen.append(index)
        distances = np.minimum(distances, np.square(thumbnails - thumbnails[index]).sum(axis=1))
    return chosen
