"""Making a held-out clip, from a live camera or from a recording, and keeping that stretch out of training."""

import time

from sightloop.core.errors import InputError
from sightloop.core.types import Frame
from sightloop.evaluation.clips import Sampler, store_clip
from sightloop.storage.clips import ask_for_clip, waiting_clip
from sightloop.storage.recordings import keep_out
from sightloop.storage.run import Camera, Run
from sightloop.stream.recording import Recording

_MARGIN = 5.0
"""Seconds before and after a clip that aren't learned from either, since they show the same objects."""


class Recorder:
    """Call both methods about twice a second."""

    def __init__(self, camera: Camera) -> None:
        self._camera, self._sampler = camera, Sampler()
        self._seconds, self._free_at = -_MARGIN, time.monotonic()
        self._last: Frame | None = None

    def keeps_out(self, run: Run) -> bool:
        if waiting_clip(run, self._camera):
            self._free_at = time.monotonic() + _MARGIN
        return time.monotonic() < self._free_at

    def sample(self, run: Run, frame: Frame | None) -> None:
        last, self._last = self._last, frame
        if not frame or not last or frame is last or not (clip := waiting_clip(run, self._camera)):
            return
        self._seconds += min(frame.time - last.time, 5)
        if self._seconds >= 0:
            self._sampler.add(frame)
        if self._seconds >= clip.seconds and self._sampler.jpegs:
            store_clip(run, clip, self._sampler)
            self._sampler, self._seconds = Sampler(), -_MARGIN


def record_clip(run: Run, camera: Camera, seconds: float) -> None:
    """Asks the camera's process to."""
    if not can_record(camera):
        raise InputError(f"{camera.name} isn't a live camera; hold out a recording with `sightloop clip VIDEO`")
    with run.transaction():
        ask_for_clip(run, camera, seconds)


def can_record(camera: Camera) -> bool:
    """A stretch of a file couldn't be kept out of a later replay of that file."""
    return bool(camera.source) and not str(camera.source).startswith("/")


def hold_out(run: Run, camera: Camera, recording: Recording) -> None:
    sampler = Sampler()
    step = max(recording.expected_frames // Sampler.MOST, 1)
    for frame in recording.frames(lambda index, _: index % step == 0):
        sampler.add(frame)
    with run.transaction():
        if not sampler.jpegs:
            raise InputError(f"every frame of {recording.path} is damaged")
        keep_out(run, recording.fingerprint(), recording.path)
        store_clip(run, ask_for_clip(run, camera, frame.time), sampler)
