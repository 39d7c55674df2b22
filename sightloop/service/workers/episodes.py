"""Recording a live camera's episodes on a thread of their own, so that no frame's answer waits for the disk."""

import queue
import sqlite3
import threading
import time
from contextlib import suppress

from sightloop.adapter.mining.recorder import EpisodeRecorder
from sightloop.adapter.recipe import Recipe
from sightloop.config import Settings
from sightloop.core.episode import Episode
from sightloop.core.types import Frame
from sightloop.service.workers.context import Context
from sightloop.serving.background import stored_background
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.controls import read_controls, why_not_learning
from sightloop.storage.episodes import EpisodeStore
from sightloop.storage.recordings import may_learn
from sightloop.storage.run import Camera, Run
from sightloop.stream.changes import Changed
from sightloop.stream.recording import Recording

_MOST_QUEUED = 8
_MOST_WAITING, _REFUND_SECONDS = 2, 5.0
_SILENT_SECONDS = 5.0
"""Without a frame, after which an open episode is stored."""


def open_recorder(run: Run, camera: Camera, settings: Settings) -> EpisodeRecorder:
    """It goes on from the camera's stored background, and from what the camera has yielded so far."""
    buffer = ReplayBuffer(run, camera)
    keyframes = buffer.keyframes + EpisodeStore(run, camera).waiting_keyframes()
    return Recipe(run.base, run.classes, settings).recorder(stored_background(run, camera), keyframes)


def refund_spared_keyframes(run: Run, camera: Camera, recorder: EpisodeRecorder) -> None:
    """Rain or insects then can't spend what a camera may record. A teacher that is behind has no time to give back."""
    waiting = EpisodeStore(run, camera).waiting()
    if len(waiting) <= _MOST_WAITING:
        recorder.refund(ReplayBuffer(run, camera).keyframes + sum(each.keyframes for each in waiting))


class EpisodeWriter:
    def __init__(self, context: Context, camera: Camera) -> None:
        self._context, self._plan, self._camera = context, context.plan, camera
        self.learning = False
        """While it is false, nothing is recorded."""
        self.erasures = 0
        """How often the camera's pictures have been erased, as last heard."""
        self._held_out: set[int] = set()
        """The segments that are never recorded."""
        self._frames: queue.Queue[Frame] = queue.Queue(_MOST_QUEUED)
        self._unstored = 0
        self._thread = threading.Thread(target=self._record, daemon=True)
        self._thread.start()

    def check_recording(self, recording: Recording) -> None:
        """Call before a file's frames are offered. They are recorded only if it is known not to be held out."""
        self._held_out.add(recording.segment)
        with suppress(sqlite3.OperationalError), Run(self._plan.folder) as run:
            if may_learn(run, recording.fingerprint()):
                self._held_out.remove(recording.segment)

    def offer(self, frame: Frame) -> None:
        """Never waits. A frame that finds the thread behind leaves a gap in its episode."""
        if self.learning and frame.segment not in self._held_out:
            with suppress(queue.Full):
                self._frames.put_nowait(frame)

    def close(self) -> None:
        """Returns once the last episode is stored."""
        self._frames.shutdown()
        self._thread.join()

    def _record(self) -> None:
        run = Run(self._plan.folder)
        while self._record_until_erased(run):
            pass

    def _record_until_erased(self, run: Run) -> bool:
        """A recorder holds pictures, so none outlives an erasure. False once the frames have ended."""
        erasures = read_controls(run, self._camera).erasures
        recorder = open_recorder(run, self._camera, self._plan.settings)
        refunded_at = time.monotonic()
        while self.erasures <= erasures:
            if time.monotonic() - refunded_at >= _REFUND_SECONDS:
                refunded_at = time.monotonic()
                refund_spared_keyframes(run, self._camera, recorder)
            try:
                episodes = recorder.add(self._frames.get(timeout=_SILENT_SECONDS))
            except queue.Empty:
                episodes = recorder.flush()
            except queue.ShutDown:
                self._store(run, recorder.flush(), erasures)
                return False
            if episodes:
                self._store(run, episodes, erasures)
        return True

    def _store(self, run: Run, episodes: list[Episode], erasures: int) -> None:
        """`erasures` is how many there had been when these began."""
        store = EpisodeStore(run, self._camera)
        try:
            with run.transaction():
                erased = read_controls(run, self._camera).erasures != erasures
                if erased or why_not_learning(run, self._camera):
                    store.count_unstored(len(episodes))
                else:
                    for episode in episodes:
                        store.add(episode, self._plan.settings.episode_bytes)
                store.count_unstored(self._unstored)
            self._unstored = 0
            self._context.report(Changed(self._camera.id))
        except sqlite3.OperationalError:  # A full disk must not stop detection. They are counted once there is room.
            self._unstored += len(episodes)
