"""Video files, and folders of them."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
from av.container import InputContainer

from sightloop.core.errors import InputError, SightloopError
from sightloop.core.files import files_under
from sightloop.core.types import Frame, Size
from sightloop.core.urls import without_path
from sightloop.stream.address import is_url, without_secrets
from sightloop.stream.decode import LIMITS, TOO_LARGE, Decoder, Wanted, is_too_large

VIDEO_SUFFIXES = {
    *(".264", ".265", ".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg"),
    *(".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"),
}
_SAMPLE_BYTES = 65536
_FORMATS_WITH_LENGTH = ("mov", "matroska", "avi")


class BadRecording(InputError):
    pass


class CutShort(SightloopError):
    """Raised after the last readable frame of a truncated recording."""


def find_recordings(name: str) -> list[Path]:
    """The file itself, or a folder's videos at any depth, with `2` before `10`."""
    path = existing_path(name)
    if not path.is_dir():
        return [path]
    videos = [file for file in files_under(path) if file.suffix.lower() in VIDEO_SUFFIXES]
    if not videos:
        raise InputError(f"the folder {path} holds no videos")
    return sorted(videos, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def existing_path(name: str) -> Path:
    if is_url(name):
        raise InputError("a file is needed here, not a URL; `sightloop watch` takes cameras")
    path = Path(name).expanduser()
    if not path.exists():
        # A URL with a mistyped scheme still holds its password.
        raise InputError(f"no such file or folder: {without_path(without_secrets(name))}")
    return path


def fingerprint_of(path: Path) -> str:
    """The same for a copy under any name, and quick however long the file is."""
    size, digest = path.stat().st_size, hashlib.sha256()
    with path.open("rb") as file:
        for start in 0, size // 2, max(size - _SAMPLE_BYTES, 0):
            file.seek(start)
            digest.update(file.read(_SAMPLE_BYTES))
    return f"{size}-{digest.hexdigest()[:32]}"


class Recording:
    """Iterating decodes every frame. Making one checks that the file is video."""

    def __init__(self, path: Path, segment: int = 0, fps: float | None = None) -> None:
        self.path, self.segment, self._fps = path, segment, fps
        self.decoded = self.damaged = 0
        """Frames so far, and those of them that came from damaged data."""
        with self._open() as container:
            stream = container.streams.video[0]
            if is_too_large(stream):
                raise BadRecording(f"{path} has pictures of {stream.cctx.width}×{stream.cctx.height}: {TOO_LARGE}")
            seconds = (container.duration or 0) / av.time_base
            self.expected_frames = stream.frames or round(seconds * float(stream.guessed_rate or 0))
            """An estimate, or 0 if the file doesn't say."""

    def fingerprint(self) -> str:
        return fingerprint_of(self.path)

    def frame_sizes(self) -> list[Size]:
        """Of every frame that can be read."""
        sizes: list[Size] = []

        def note(index: int, time: float) -> bool:
            sizes.append(self._decoder.size)
            return False

        with suppress(CutShort):
            list(self.frames(note))
        return sizes

    def __iter__(self) -> Iterator[Frame]:
        return self.frames()

    def frames(self, wanted: Wanted | None = None) -> Iterator[Frame]:
        with self._open() as container:
            stream = container.streams.video[0]
            decoder = self._decoder = Decoder(stream, self.segment, self._fps, wanted)
            reached, torn = 0.0, False
            for packet in _packets(container):
                if packet.pts is not None and packet.time_base:
                    reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                torn = packet.is_corrupt
                if packet.stream_index == stream.index:
                    yield from decoder.decode(packet)
                    self.decoded = decoder.count
            yield from decoder.decode(None)
            self.decoded, self.damaged = decoder.count, decoder.damaged
            if not decoder.count:
                raise BadRecording(
                    f"{self.path} holds no picture that can be decoded, or only too large ones: {TOO_LARGE}"
                )
            missing = (container.duration or 0) / av.time_base - reached
            tolerance = max(1, 2 * reached / decoder.count)
            if container.format.name.startswith(_FORMATS_WITH_LENGTH) and (torn or missing > tolerance):
                raise CutShort(f"{self.path} is cut short: only its first {decoder.count} frames could be read")

    def _open(self) -> InputContainer:
        try:
            # The prefix keeps a name with a colon a name; the whitelist keeps a playlist off the network.
            container = av.open(
                f"file:{self.path.absolute()}",
                options={"protocol_whitelist": "file", **LIMITS},
            )
        except OSError as error:
            raise BadRecording(f"can't read {self.path}: {error.strerror}") from None
        except av.FFmpegError:
            with self.path.open("rb") as file:
                unclosed = file.read(8).endswith(b"ftyp")
            cause = "a recording that was never closed: its index is missing" if unclosed else "not a video"
            raise BadRecording(f"{self.path} is {cause}") from None
        # FFmpeg would play a text file as terminal art.
        if not container.streams.video or not container.streams.video[0].cctx or container.format.name == "tty":
            container.close()
            raise BadRecording(f"{self.path} is not a video")
        return container


def _packets(container: InputContainer) -> Iterator[av.Packet]:
    try:
        yield from (packet for packet in container.demux() if packet.size)
    except av.FFmpegError:
        return  # Recorders often leave rubbish after the last frame. Real loss shows as a shortfall in length.
