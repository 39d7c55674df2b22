"""Which frame of a clip each labelled picture is, from the name of its file."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath

from sightloop.core.errors import InputError

_SAMPLED_BY_ROBOFLOW = re.compile(r"_(mp4|mov|avi|mkv|webm)-\d+_jpg\.rf\.", re.IGNORECASE)
_NAMED_BY_CVAT = re.compile(r"frame_\d{6}(\.PNG)?")


def frame_number(file_name: str) -> int | None:
    """The last number in it. Roboflow adds a hash to the name, which isn't one."""
    numbers = re.findall(r"\d+", PureWindowsPath(file_name).stem.partition(".rf.")[0])
    return int(numbers[-1][-18:]) if numbers else None


def first_number(path: Path, names: Sequence[str], length: Callable[[], int]) -> int:
    """What these numbered names would call the clip's first frame: 0, or 1 as FFmpeg does.

    `length` gives the clip's, and is called only if the names leave a doubt.
    """
    numbers = {frame_number(name) or 0 for name in names}
    if any(map(_SAMPLED_BY_ROBOFLOW.search, names)) and max(numbers) + 1 < length():
        raise InputError(
            f"{path} numbers the pictures that Roboflow sampled from a video, and not the video's frames. "
            "Extract them with `ffmpeg -i CLIP -start_number 0 %06d.jpg`, and upload the ones to be labelled"
        )
    if 0 in numbers:
        return 0
    if max(numbers) == length():
        return 1
    if 1 in numbers and not all(_NAMED_BY_CVAT.fullmatch(PureWindowsPath(name).name) for name in names):
        raise InputError(
            f"{path} starts at a picture numbered 1, which may be the clip's first frame or its second. "
            "Number the pictures from 0, as `ffmpeg -start_number 0` does, and label frame 0 too"
        )
    return 0
