"""Making a held-out clip, from a live camera or from a recording, and keeping that stretch out of training."""

import time

from sightloop.core.errors import Conflict, InputError
from sightloop.core.types import Frame
from sightloop.evaluation.clips import Sampler, choose_pictures
from sightloop.storage.clips import Clip, ask_for_clip, cancel_clip, write_clip_frames
from sightloop.storage.recordings import keep_out
from sightloop.storage.run import Camera, Run
from sightloop.stream.changes import announce_change
from sightloop.stream.recording import Recording

_MARGIN = 5.0
"""Seconds before and after a clip that aren't learned from either, since they show the same objects."""


class ClipRecorder:
    """For one live camera. Call `keeps_out` and `sample` about twice a second."""

    def __init__(self) -> None:
        self._clip: Clip | None = None
        self._sampler = Sampler()
        self._seconds, self._free_at = -_MARGIN, time.monotonic()
        self._last: Frame | None = None

    def set_clip(self, clip: Clip | None) -> None:
        """The one that has been asked for. What was recorded for another is dropped."""
        if clip != self._clip:
            self._clip, self._sampler, self._seconds = clip, Sampler(), -_MARGIN

    def keeps_out(self) -> bool:
        """Whether the present frames must not be learned from."""
        if self._clip:
            self._free_at = time.monotonic() + _MARGIN
        return time.monotonic() < self._free_at

    def sample(self, run: Run, frame: Frame | None) -> bool:
        """True if that frame completed the clip."""
        last, self._last = self._last, frame
        if not self._clip or not frame or not last or frame is last:
            return False
        self._seconds += min(frame.time - last.time, _MARGIN)
        if self._seconds >= 0:
            self._sampler.add(frame)
        if self._seconds < self._clip.seconds or not self._sampler.jpegs:
            return False
        jpegs, background = choose_pictures(self._sampler)
        with run.transaction():
            write_clip_frames(run, self._clip, jpegs, background)
        self.set_clip(None)
        return True


def record_clip(run: Run, camera: Camera, seconds: float) -> None:
    """Asks the camera's process to."""
    if not can_record(camera):
        raise InputError(f"{camera.name} isn't a live camera; hold out a recording with `sightloop clip VIDEO`")
    with run.transaction():
        ask_for_clip(run, camera, seconds)
    announce_change(run, camera)


def cancel_recording(run: Run, camera: Camera, clip: Clip) -> None:
    if not cancel_clip(run, clip):
        raise Conflict("that clip has been recorded already")
    announce_change(run, camera)


def can_record(camera: Camera) -> bool:
    """A stretch of a file couldn't be kept out of a later replay of that file."""
    return bool(camera.source) and not str(camera.source).startswith("/")


def hold_out(run: Run, camera: Camera, recording: Recording) -> None:
    sampler = Sampler()
    step = max(recording.expected_frames // Sampler.MOST, 1)
    for frame in recording.frames(lambda index, _: index % step == 0):
        sampler.add(frame)
    if not sampler.jpegs:
        raise InputError(f"every frame of {recording.path} is damaged")
    jpegs, background = choose_pictures(sampler)
    with run.transaction():
        keep_out(run, recording.fingerprint(), recording.path)
        write_clip_frames(run, ask_for_clip(run, camera, frame.time), jpegs, background)
    announce_change(run, camera)
