"""Choosing a few dozen varied frames for a held-out clip."""

from collections.abc import Sequence

import numpy as np

from sightloop.core.pictures import compress, decompress, fit_within, resize, size_of
from sightloop.core.types import Frame, Size
from sightloop.storage.clips import Clip, write_clip_frames
from sightloop.storage.run import Run

OFFERED = 36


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


def store_clip(run: Run, clip: Clip, sampler: Sampler) -> None:
    chosen = [sampler.jpegs[at] for at in _varied(sampler.jpegs)]
    pictures = [decompress(jpeg) for jpeg in sampler.jpegs[:: -(-len(sampler.jpegs) // 24)]]
    background = np.median([resize(each, fit_within(size_of(each), 960)) for each in pictures], axis=0).astype(np.uint8)
    write_clip_frames(run, clip, chosen, compress(background))


def _varied(jpegs: Sequence[bytes]) -> list[int]:
    """Each is the one least like those before. No detector has a say, so what they all miss is offered too."""
    thumbnails = np.array([resize(decompress(jpeg), (64, 48)).ravel() for jpeg in jpegs], np.float32)
    chosen, distances = [len(jpegs) // 2], np.full(len(jpegs), np.inf)
    while len(chosen) < min(OFFERED, len(jpegs)):
        distances = np.minimum(distances, np.square(thumbnails - thumbnails[chosen[-1]]).sum(axis=1))
        distances[chosen] = -1
        chosen.append(int(distances.argmax()))
    return sorted(chosen)
