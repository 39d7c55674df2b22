"""The best picture so far of each tracked object."""

from collections.abc import Iterable

import cv2
import numpy as np

from sightloop.core.boxes import centres, rescale, sides, window
from sightloop.core.pictures import compress, fit_within, resize, size_of
from sightloop.core.types import Box, Frame
from sightloop.serving.results import Result

_SIDE, _CONTEXT, _LEAST_CROP = 320, 1.6, 96
_BETTER = 1.15
_CUT = 0.3
"""What a box that touches the picture's edge keeps of its worth."""
_COLOUR = (52, 211, 153)


class Snapshots:
    def __init__(self) -> None:
        self._best: dict[int, tuple[float, np.ndarray]] = {}

    def offer(self, frame: Frame, result: Result) -> None:
        """A sure, large and whole view is best."""
        for each in result.detections:
            left, top, right, bottom = each.box
            is_cut = min(left, top, frame.size[0] - right, frame.size[1] - bottom) < 2
            worth = each.score * ((right - left) * (bottom - top)) ** 0.5 * (_CUT if is_cut else 1)
            if each.track and worth > _BETTER * self._best.get(each.track, (0,))[0]:
                self._best[each.track] = worth, _crop(frame, each.box)

    def jpegs(self, tracks: Iterable[int]) -> dict[int, bytes]:
        return {track: compress(self._best[track][1], 80) for track in set(tracks) if track in self._best}

    def keep_only(self, tracks: Iterable[int]) -> None:
        self._best = {track: self._best[track] for track in tracks if track in self._best}


def _crop(frame: Frame, source_box: Box) -> np.ndarray:
    size = size_of(frame.image)
    box = rescale(np.array(source_box), frame.size, size)
    span = np.minimum(max(_CONTEXT * sides(box).max(), _LEAST_CROP), size)
    corner = np.clip(centres(box) - span / 2, 0, size - span).astype(int)
    part = frame.image[window(np.r_[corner, corner + span])]
    picture = resize(part, fit_within(size_of(part), _SIDE)).copy()
    left, top, right, bottom = rescale(box - np.tile(corner, 2), size_of(part), size_of(picture)).astype(int).tolist()
    return cv2.rectangle(picture, (left, top), (right, bottom), _COLOUR)
