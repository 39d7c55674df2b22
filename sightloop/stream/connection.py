"""One connection to a live camera of any kind, from opening it to its last frame."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

import av
from av.container import InputContainer

from sightloop.core.types import Frame
from sightloop.stream.address import Address
from sightloop.stream.decode import LIMITS, TOO_LARGE, Decoder, is_too_large
from sightloop.stream.failures import NO_VIDEO, CameraDown, explained
from sightloop.stream.tls import CertificateCheck, tunnel

OPEN_SECONDS = 8.0
READ_SECONDS = 5.0
KEYFRAME_SECONDS = 300.0
"""How long packets may arrive before the first picture. Some encoders send keyframes minutes apart."""
PICTURE_SECONDS = 15.0
"""How long packets may yield no picture once there has been one."""
SNAPSHOT_SECONDS = 0.5
_RTSPS_PORT = 322
_OPTIONS = {"allowed_media_types": "video", "analyzeduration": "1000000", **LIMITS}
_MOST_LATENESS = 2.0
_PLAYLIST = "hls"
_CATCH_UP_SECONDS = 0.1
"""That a playlist may make up by hurrying, after a segment was slow to come."""

_Opener = Callable[[], AbstractContextManager[InputContainer]]


class Connection:
    def __init__(self, address: Address, check: CertificateCheck, segment: int = 0) -> None:
        self._address, self._check, self._segment = address, check, segment
        self.count = 0
        """Of its frames so far."""
        self.codec = ""
        self.is_polled = False
        """Whether it gives one picture a request."""
        # Unix time, but safe from the clock being set back.
        self._epoch = time.time() - time.monotonic()

    def frames(self, heard: Callable[[], object]) -> Generator[Frame]:
        """Timed by their arrival. `heard` is called with every packet. It ends by raising `CameraDown`."""
        with explained(), self._opener() as open_stream:
            while True:
                before, next_request = self.count, time.monotonic() + SNAPSHOT_SECONDS
                with open_stream() as container:
                    yield from self._read(container, heard)
                self.is_polled = self._address.scheme.startswith("http") and self.count == before + 1
                if not self.is_polled:
                    raise CameraDown("the stream ended")
                time.sleep(max(next_request - time.monotonic(), 0))

    @contextmanager
    def _opener(self) -> Iterator[_Opener]:
        url, scheme = self._address.url, self._address.scheme
        if scheme.startswith("http"):
            from sightloop.stream.http import HttpCamera

            with closing(HttpCamera(url, self._check, OPEN_SECONDS, READ_SECONDS)) as camera:
                yield lambda: camera.open(_OPTIONS)
        elif scheme == "rtsps":
            parts = urlsplit(url)
            with tunnel(str(parts.hostname), parts.port or _RTSPS_PORT, self._check) as port:
                login, at, _ = parts.netloc.rpartition("@")
                local = parts._replace(scheme="rtsp", netloc=f"{login}{at}127.0.0.1:{port}").geturl()
                yield lambda: _open(local, rtsp_transport="tcp", protocol_whitelist="tcp")
        elif scheme == "rtsp":
            yield lambda: _open(url, rtsp_flags="prefer_tcp", protocol_whitelist="tcp,udp,rtp")
        elif scheme == "rtmp":
            yield lambda: _open(url, rtmp_live="live", protocol_whitelist="rtmp,tcp")
        else:
            yield lambda: _open(url, "v4l2")

    def _read(self, container: InputContainer, heard: Callable[[], object]) -> Iterator[Frame]:
        if not container.streams.video or not container.streams.video[0].cctx:
            raise CameraDown("it sends no video that can be decoded")
        stream = container.streams.video[0]
        if is_too_large(stream):
            raise CameraDown(f"its pictures are too large: {TOO_LARGE}")
        decoder, self.codec = Decoder(stream, self._segment), stream.cctx.name
        is_playlist, origin = container.format.name == _PLAYLIST, -float("inf")
        deadline, asked_at = time.monotonic() + KEYFRAME_SECONDS, time.monotonic()
        start = 0.0
        for packet in container.demux(stream):
            # At a timeout FFmpeg hands over what its parser still held, and would then wait as long again.
            if not is_playlist and time.monotonic() - asked_at >= READ_SECONDS:
                raise CameraDown(NO_VIDEO)
            arrived = time.monotonic()
            for frame in decoder.decode(packet):
                if is_playlist:  # Its frames come a segment at a time, and are played at their own pace.
                    origin = max(origin, time.monotonic() - frame.time - _CATCH_UP_SECONDS)
                    arrived = origin + frame.time
                    time.sleep(max(arrived - time.monotonic(), 0))
                deadline = time.monotonic() + PICTURE_SECONDS
                self.count += 1
                # Timestamps count only as far as they keep step with the clock. Some cameras claim any rate.
                lateness = min(max(arrived - frame.time - start, 0), _MOST_LATENESS) if frame.index else 0
                start = arrived - frame.time - lateness
                yield replace(frame, index=self.count - 1, time=self._epoch + arrived, lateness=lateness)
            if time.monotonic() > deadline:
                raise CameraDown("its packets hold no picture")
            heard()
            asked_at = time.monotonic()


def _open(url: str, format: str | None = None, **options: str) -> InputContainer:
    return av.open(url, "r", format, {**_OPTIONS, **options}, timeout=(OPEN_SECONDS, READ_SECONDS))
