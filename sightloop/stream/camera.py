"""Live cameras: connecting, noticing stalls and reconnecting."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import av

from sightloop.core.types import Frame
from sightloop.stream.address import Address
from sightloop.stream.decode import LIMITS, TOO_LARGE, Decoder, is_too_large

OPEN_SECONDS = 8.0
READ_SECONDS = 5.0
KEYFRAME_SECONDS = 300.0
"""How long packets may arrive before the first picture. Some encoders send keyframes minutes apart."""
PICTURE_SECONDS = 15.0
"""How long packets may yield no picture once there has been one."""
LONGEST_RETRY = 3.0
REFUSED_RETRY = 60.0
"""Cameras lock an account that fails to log in too often."""


@dataclass(frozen=True)
class Link:
    """The state of the connection. It never holds a URL."""

    state: str
    refused: bool = False


class _Unusable(Exception):
    pass


def read_camera(address: Address, report: Callable[[Link], None]) -> Iterator[Frame]:
    """Frames for ever, timed by their arrival. `report` is called with every packet and every failure."""
    failures = 0
    # A restarted decoder must not reuse a segment's number.
    for segment in itertools.count(time.time_ns()):
        try:
            for frame in _read_connection(address, segment, report):
                failures = 0
                yield frame
            link = Link("down: the stream ended")
        except av.FFmpegError as error:
            link = _explain(error)
        except _Unusable as error:
            link = Link(f"down: {error}")
        failures += 1
        retry = time.monotonic() + (REFUSED_RETRY if link.refused else min(failures / 2, LONGEST_RETRY))
        while time.monotonic() < retry:
            report(link)
            time.sleep(0.25)


def _read_connection(address: Address, segment: int, report: Callable[[Link], None]) -> Iterator[Frame]:
    options = {"rtsp_transport": "tcp", "allowed_media_types": "video", "analyzeduration": "1000000", **LIMITS}
    timeout = (OPEN_SECONDS, READ_SECONDS)
    with av.open(address.url, options=options, timeout=timeout) as container:
        if not container.streams.video or not container.streams.video[0].cctx:
            raise _Unusable("it sends no video that can be decoded")
        if is_too_large(container.streams.video[0]):
            raise _Unusable(f"its pictures are too large: {TOO_LARGE}")
        decoder = Decoder(container.streams.video[0], segment)
        # Unix time, but safe from the clock being set back.
        epoch = time.time() - time.monotonic()
        deadline = time.monotonic() + KEYFRAME_SECONDS
        for packet in container.demux(container.streams.video[0]):
            arrived = epoch + time.monotonic()
            for frame in decoder.decode(packet):
                deadline = time.monotonic() + PICTURE_SECONDS
                yield replace(frame, time=arrived)
            if time.monotonic() > deadline:
                return
            report(Link("up") if decoder.count else Link("waiting for a keyframe"))


def _explain(error: av.FFmpegError) -> Link:
    """PyAV's errors carry the whole URL, so only their kind is passed on."""
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return Link("down: wrong user name or password", refused=True)
    if isinstance(error, av.HTTPNotFoundError):
        return Link("down: no stream at that path")
    if isinstance(error, av.ExitError | av.InvalidDataError):
        return Link("down: no video arrives")
    return Link(f"down: {(error.strerror or 'failed').lower()}")
