"""A few seconds of one camera's frames, stored with their background, waiting to be labelled."""

from dataclasses import dataclass

from sightloop.core.types import Size

MOST_FRAMES = 64
MOST_BYTES = 12_000_000
"""An episode ends with the keyframe that takes its frames past this."""


@dataclass(frozen=True)
class EpisodeFrame:
    jpeg: bytes
    index: int
    """Position in its recording or connection."""
    time: float
    is_keyframe: bool
    """Whether the teacher looks at it. The tracker fills in the others."""


@dataclass(frozen=True)
class Episode:
    frames: tuple[EpisodeFrame, ...]
    """In order, with no gap too long to track across. The first and the last are keyframes."""
    size: Size
    """Of the source's picture, which boxes refer to."""
    background: bytes
    """The empty scene, as a JPEG."""
    usefulness: float
    """How much of the picture moved, where little has moved lately counting most. 0 for a still scene."""

    @property
    def keyframes(self) -> int:
        return sum(frame.is_keyframe for frame in self.frames)
