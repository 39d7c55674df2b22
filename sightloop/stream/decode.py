"""From packets to upright frames, for recordings and cameras alike."""

from collections.abc import Callable, Iterator

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from sightloop.core.pictures import fit_within
from sightloop.core.types import Frame

LONGEST_SIDE = 1920
"""Larger pictures are shrunk as they are converted. No detector looks at more."""
LONGEST_STEP = 30.0
"""Seconds between frames beyond which a timestamp is taken to have jumped."""
MOST_PIXELS = 8192 * 8192
LIMITS = {"max_pixels": str(MOST_PIXELS)}
TOO_LARGE = "the limit is 8192×8192 pixels in all"
_YCGCO, _BT2020 = 8, 9
_CONVERTIBLE = (0, 1, 2, 4, 5, 6, 7, _BT2020)
"""The colour matrices that FFmpeg converts, by their numbers in H.273. BT.2020's stands in for its rare relatives."""

Wanted = Callable[[int, float], bool]
"""From a frame's index and time, whether it is worth converting to RGB."""


def is_too_large(stream: av.VideoStream) -> bool:
    return stream.cctx.width * stream.cctx.height > MOST_PIXELS


class Decoder:
    def __init__(
        self, stream: av.VideoStream, segment: int, fps: float | None = None, wanted: Wanted | None = None
    ) -> None:
        """`fps` overrides the stream's timestamps."""
        stream.cctx.options.update(LIMITS)
        self._wanted = wanted
        self.count = 0
        self.damaged = 0
        self.size = (0, 0)
        """Of the latest picture, upright."""
        self._stream, self._take, self._fps = stream, segment, fps
        self._step = 1 / float(fps or stream.guessed_rate or 25)
        self._time = 0.0
        self._stamp: float | None = None
        self._broken = False
        self._scaler, self._converter = VideoReformatter(), VideoReformatter()

    def decode(self, packet: av.Packet | None) -> Iterator[Frame]:
        """The frames that this packet completes. None drains the decoder."""
        try:
            pictures = self._stream.decode(packet)
        except av.EOFError:
            return
        except av.FFmpegError:
            self._broken = True
            return
        for picture in pictures:
            # Damage spreads through every frame up to the next keyframe.
            self._broken = picture.is_corrupt or (self._broken and not picture.key_frame)
            self.damaged += self._broken
            self._advance(picture.time)
            turned = round(picture.rotation / 90) % 2
            self.size = (picture.height, picture.width) if turned else (picture.width, picture.height)
            if not self._wanted or self._wanted(self.count, self._time):
                yield self._frame(picture)
            self.count += 1

    def _advance(self, stamp: float | None) -> None:
        if stamp is not None and self._stamp is not None and not self._fps and 0 < stamp - self._stamp <= LONGEST_STEP:
            self._step = stamp - self._stamp
        self._stamp = stamp
        self._time += self._step if self.count else 0

    def _frame(self, picture: av.VideoFrame) -> Frame:
        size = picture.width, picture.height
        width, height = fit_within((size[0] * float(self._stream.sample_aspect_ratio or 1), size[1]), LONGEST_SIDE)
        turns = round(picture.rotation / 90) % 4
        matrix = picture.colorspace
        if matrix not in _CONVERTIBLE:
            picture.colorspace = _BT2020
        if picture.format.name.startswith("yuv"):
            # Scaling first and converting afterwards takes a third of the time of both at once.
            picture = self._scaler.reformat(picture, width, height, threads=1)
        if matrix == _YCGCO:
            stored = _from_ycgco(self._converter.reformat(picture, width, height, "yuv444p", threads=1))
        else:
            stored = self._converter.reformat(picture, width, height, "rgb24", threads=1).to_ndarray()
        image = np.ascontiguousarray(np.rot90(stored, turns))
        return Frame(image, self.size, self.count, self._time, self._take, self._broken)


def _from_ycgco(picture: av.VideoFrame) -> np.ndarray:
    luma_gain, chroma_gain, black = (1, 1, 0) if picture.color_range == ColorRange.JPEG else (255 / 219, 255 / 224, 16)
    matrix = np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]]) * (luma_gain, chroma_gain, chroma_gain)
    return cv2.transform(cv2.merge(list(picture.to_ndarray())), np.c_[matrix, -matrix @ (black, 128, 128)])
