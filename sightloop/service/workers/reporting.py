"""What a live camera's process tells the outputs: its results, its events' snapshots, and which tracks it has."""

import time

from msgspec.structs import replace

from sightloop.core.types import Frame
from sightloop.service.messages import CameraOutput
from sightloop.service.workers.context import Context
from sightloop.serving.inference import Prediction
from sightloop.serving.reporter import Reporter
from sightloop.serving.results import NO_MODEL, Result
from sightloop.serving.tracking.snapshots import Snapshots
from sightloop.storage.run import Camera

_PRESENCE_SECONDS = 2.0


class LiveReporter:
    def __init__(self, context: Context, camera: Camera, classes: list[str]) -> None:
        self._camera, self._wants_results = camera, context.plan.has_outputs
        self._outbox = context.outbox("outputs", 2000)
        # Counting from the clock, a restarted process doesn't give a track's number to another.
        self.reporter = Reporter(camera.name, classes, first_track=int(time.time() * 1000))
        self.snapshots = Snapshots()
        """Assign new ones from any thread, to forget the pictures."""
        self._latest: Result | None = None
        self._due_at = 0.0

    def report(self, frame: Frame, prediction: Prediction) -> Result:
        result = self._latest = self.reporter.report(frame, prediction, delay=max(time.time() - frame.time, 0))
        self.snapshots.offer(frame, result)
        if self._wants_results or result.events or time.monotonic() >= self._due_at:
            self._send(result)
        return result

    def interrupt(self, is_last: bool = False) -> None:
        """Call while the camera is down, and when its source has ended."""
        events = self.reporter.end() if is_last else self.reporter.interrupt()
        if self._latest and (events or is_last):
            empty = replace(self._latest, time=round(time.time(), 3), model=NO_MODEL, detections=[], events=events)
            self._send(empty, is_last)
        elif time.monotonic() >= self._due_at:
            self._send(None)

    def _send(self, result: Result | None, is_last: bool = False) -> None:
        tracks = [track.id for track in self.reporter.tracks]
        jpegs = self.snapshots.jpegs(event.track for event in result.events) if result else {}
        self._outbox.send(CameraOutput(self._camera.id, result, jpegs, tracks, is_last))
        self.snapshots.keep_only(tracks)
        self._due_at = time.monotonic() + _PRESENCE_SECONDS
