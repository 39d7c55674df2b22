"""What the user named as a source, as a live stream of frames."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sightloop.core.errors import SightloopError
from sightloop.core.types import Frame
from sightloop.stream.address import Address, is_url, parse_address, parse_device
from sightloop.stream.camera import Link, read_camera
from sightloop.stream.recording import Recording, find_recordings
from sightloop.stream.simulated import SimulatedCamera
from sightloop.stream.tls import check_against_run

Source = Address | SimulatedCamera | list[Path]


def parse_source(name: str, user: str | None = None, password: str | None = None) -> Source:
    """A camera URL, a USB device, `simulated:SEED`, a video or a folder."""
    if is_url(name):
        return parse_address(name, user, password)
    if device := parse_device(name):
        return device
    kind, _, seed = name.partition(":")
    if kind == "simulated" and seed.isdecimal():
        return SimulatedCamera(int(seed))
    recordings = find_recordings(name)
    if len(recordings) == 1:
        Recording(recordings[0])
    return [path.absolute() for path in recordings]


def read_live(
    source: Source,
    folder: Path,
    fps: float | None,
    report: Callable[[Link], None],
    complain: Callable[[str], None],
    announce: Callable[[Recording], None] = lambda _: None,
) -> Iterator[Frame]:
    """Frames as they happen: recordings play at their own pace. `folder` is the run's.

    `complain` hears of each bad file or certificate, and `announce` of each recording before its frames come.
    """
    if isinstance(source, Address):
        return read_camera(source, check_against_run(folder), report, complain)
    if isinstance(source, SimulatedCamera):
        # Starting from the clock, a resumed run meets new walkers.
        return _paced(map(source.frame, itertools.count(int(time.time() * 10))), report)
    return _paced(_in_turn(source, fps, complain, announce), report)


def _in_turn(
    paths: Sequence[Path], fps: float | None, complain: Callable[[str], None], announce: Callable[[Recording], None]
) -> Iterator[Frame]:
    for segment, path in enumerate(paths, time.time_ns()):
        try:
            recording = Recording(path, segment, fps)
            announce(recording)
            yield from recording
        except SightloopError as error:
            complain(str(error))


def _paced(frames: Iterable[Frame], report: Callable[[Link], None]) -> Iterator[Frame]:
    segment, origin = None, 0.0
    for frame in frames:
        if frame.segment != segment:
            segment, origin = frame.segment, time.time() - frame.time
        report(Link("up"))
        time.sleep(max(origin + frame.time - time.time(), 0))
        yield replace(frame, time=origin + frame.time)
