"""What a site and its teacher say to each other. The site asks, and the teacher answers."""

import io
from pathlib import Path
from typing import Self

import numpy as np
from msgspec import Raw, Struct
from PIL import Image

from sightloop.adapter.controls import Controls
from sightloop.adapter.keyframes import Keyframe
from sightloop.config import Settings
from sightloop.pictures import compress, decompress
from sightloop.run import Run
from sightloop.service.remote.parcel import Parcel
from sightloop.stream.decode import LONGEST_SIDE
from sightloop.types import Box, Detections, Frame, Size

PROTOCOL = 1
MOST_UP = 16_000_000
MOST_DOWN = 1_000_000_000
"""Bytes in a message."""


def terms_of(run: Run, settings: Settings) -> str:
    """What both ends must agree on. A base's folder may differ between machines, but not its name."""
    return f"protocol {PROTOCOL}, base {Path(run.base).name}, classes {','.join(run.classes)}, {settings.labelling}"


class Compressed(Struct):
    jpeg: bytes
    size: Size
    index: int
    time: float
    take: int

    @classmethod
    def of(cls, frame: Frame) -> Self:
        return cls(compress(frame.image), frame.size, frame.index, frame.time, frame.take)

    def frame(self) -> Frame:
        with Image.open(io.BytesIO(self.jpeg), formats=["JPEG"]) as header:
            if max(header.size) > LONGEST_SIDE or min(self.size) < 1:
                raise ValueError("a picture is too large")
        return Frame(decompress(self.jpeg), self.size, self.index, self.time, self.take)


class Upload(Struct):
    frame: Compressed
    between: Compressed | None
    found: list[tuple[Box, float, int]]

    @classmethod
    def of(cls, keyframe: Keyframe) -> Self:
        found, between = keyframe.found, Compressed.of(keyframe.between) if keyframe.between else None
        rows = zip(found.boxes.tolist(), found.scores.tolist(), found.classes.tolist(), strict=True)
        return cls(Compressed.of(keyframe.frame), between, list(rows))

    @property
    def bytes(self) -> int:
        return len(self.frame.jpeg) + (len(self.between.jpeg) if self.between else 0)

    def keyframe(self, classes: int) -> Keyframe:
        found = Detections.of(*zip(*self.found, strict=True))
        if not np.isfinite(found.boxes).all() or not np.isin(found.classes, range(classes)).all():
            raise ValueError("a box is impossible")
        return Keyframe(self.frame.frame(), found, self.between.frame() if self.between else None)


class Call(Struct):
    """For one camera."""

    camera: str
    known: int
    """The teacher's latest swap that the site has."""
    controls: Controls
    upload: Upload | None = None


class Envelope(Struct):
    """This and `Reply.refusal` never change, so that any two versions can tell that they differ."""

    terms: str
    call: Raw


class Reply(Struct):
    refusal: str = ""
    taken: bool = False
    """Whether the upload was. If not, the teacher is busy."""
    parcel: Parcel | None = None
