"""What a site and its teacher say to each other. The site asks, and the teacher answers."""

import io
import math
from pathlib import Path

from msgspec import Raw, Struct
from PIL import Image

from sightloop.config import Settings
from sightloop.core.corrections import Controls
from sightloop.core.episode import MOST_FRAMES, Episode
from sightloop.core.pictures import decompress
from sightloop.service.remote.bundle import ModelBundle
from sightloop.storage.run import Run
from sightloop.stream.decode import LONGEST_SIDE

PROTOCOL = 3
MOST_UP = 20_000_000
MOST_DOWN = 1_000_000_000
"""Bytes in a message."""


def compatibility_key(run: Run, settings: Settings) -> str:
    """What both ends must agree on. A base's folder may differ between machines, but not its name."""
    return f"protocol {PROTOCOL}, base {Path(run.base).name}, classes {','.join(run.classes)}, {settings.labelling}"


def check_episode(episode: Episode) -> None:
    """Raises a ValueError for one that a recorder can't have made."""
    frames, times = episode.frames, [frame.time for frame in episode.frames]
    if not 0 < len(frames) <= MOST_FRAMES or not frames[0].is_keyframe:
        raise ValueError(f"an episode must start with a keyframe, and have at most {MOST_FRAMES} frames")
    if not all(map(math.isfinite, [*times, episode.usefulness])) or times != sorted(set(times)):
        raise ValueError("an episode's times are impossible")
    for jpeg in episode.background, *(frame.jpeg for frame in frames):
        with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as header:
            if max(header.size) > LONGEST_SIDE or min(episode.size) < 1:
                raise ValueError("a picture is too large")
        decompress(jpeg)


class Call(Struct):
    """For one camera."""

    camera: str
    known: int
    """The teacher's latest swap that the site has."""
    controls: Controls
    episode: Episode | None = None


class Envelope(Struct):
    """This and `Reply.refusal` never change, so that any two versions can tell that they differ."""

    terms: str
    call: Raw


class Reply(Struct):
    refusal: str = ""
    taken: bool = False
    """Whether the episode was, or would have been. If not, the camera is paused at the teacher."""
    bundle: ModelBundle | None = None
