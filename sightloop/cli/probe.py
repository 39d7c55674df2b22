"""`probe`: connect to a source, and say what was found or what is wrong."""

import itertools
import os
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from sightloop.cli.terminal import results, working
from sightloop.core.errors import SightloopError
from sightloop.core.types import Frame
from sightloop.models.specialist.timing import typical_seconds
from sightloop.storage.run import Run
from sightloop.stream.address import Address
from sightloop.stream.connection import Connection
from sightloop.stream.failures import CameraDown
from sightloop.stream.recording import Recording
from sightloop.stream.source import Source, parse_source
from sightloop.stream.tls import check_against_run

_SECONDS, _FEWEST_FRAMES = 3.0, 3
_KEYFRAME_SECONDS = 30.0
_OVERHEAD = 1.6
"""A camera's whole process takes about this many times what its decoding and its network do."""
_USABLE = 0.7
"""The share of the cores that cameras may take before their answers come late."""


def probe_source(name: str, run: Path | None) -> None:
    source = parse_source(name, os.environ.get("SIGHTLOOP_USER"), os.environ.get("SIGHTLOOP_PASSWORD"))
    if run:
        with Run(run):
            pass
    with working() as say:
        say("reading")
        fps, decoding = _describe(source, run)
        say("timing a specialist")
        cores, frame_seconds = os.process_cpu_count() or 1, _OVERHEAD * (decoding + typical_seconds())
    frames_a_second = _USABLE * cores / frame_seconds
    cameras = int(frames_a_second / fps)
    verdict = f"about {cameras} such cameras" if cameras else "too few for this camera: use its substream if it has one"
    results.print(
        f"Once it is learned, {cores} cores can answer about {frames_a_second:.0f} busy frames a second. "
        f"That is {verdict}.",
        soft_wrap=True,
    )


def _describe(source: Source, run: Path | None) -> tuple[float, float]:
    """Returns its frames a second, and the processor's seconds for decoding one."""
    if isinstance(source, Address):
        return _describe_camera(source, run)
    if isinstance(source, list):
        return _describe_frames(f"{source[0]}, the first of {len(source)} recordings", iter(Recording(source[0])))
    return _describe_frames(str(source), map(source.frame, itertools.count()))


def _describe_camera(address: Address, run: Path | None) -> tuple[float, float]:
    certificates, started = dict[str, None](), time.monotonic()

    def check(host: str, port: int, fingerprint: str) -> None:
        certificates[fingerprint] = None
        if run:
            check_against_run(run)(host, port, fingerprint)

    def heard() -> None:
        if not connection.count and time.monotonic() - started > _KEYFRAME_SECONDS:
            raise CameraDown(f"video arrives, but no keyframe came in {_KEYFRAME_SECONDS:.0f} s. `watch` waits longer")

    connection = Connection(address, check)
    try:
        with closing(connection.frames(heard)) as frames:
            # The first frames have waited in a buffer, and come all at once.
            first = next(frames)
            later = itertools.dropwhile(lambda frame: frame.time < first.time + 0.5, frames)
            measured = _describe_frames(str(address), later)
    except CameraDown as error:
        raise SightloopError(f"{address}: {error}") from None
    results.print(
        "It gives one picture a request, and is polled." if connection.is_polled else f"It is {connection.codec}."
    )
    for fingerprint in certificates:
        results.print(f"Its certificate's SHA-256 is {fingerprint}.", soft_wrap=True)
    return measured


def _describe_frames(title: str, frames: Iterator[Frame]) -> tuple[float, float]:
    first = last = next(frames)
    started, count, damaged = time.process_time(), 0, 0
    for last in frames:
        count, damaged = count + 1, damaged + last.damaged
        if last.time - first.time >= _SECONDS and count >= _FEWEST_FRAMES:
            break
    fps = count / (last.time - first.time) if last.time > first.time else 1
    about = f"{title}: {last.size[0]}×{last.size[1]} at {fps:.1f} frames a second"
    results.print(about + (f", of which {damaged} in {count} were damaged." if damaged else "."), soft_wrap=True)
    return fps, (time.process_time() - started) / max(count, 1)
