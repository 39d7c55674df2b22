"""One live camera, from its packets to its results. Its episodes go to the run, for the learner to find."""

import sqlite3
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from msgspec.structs import replace

from sightloop.core.types import Frame
from sightloop.service.messages import Complaint, FrameCounts, LinkState, SourceEnded
from sightloop.service.plan import Feed
from sightloop.service.remote_detector import FOR_CPU, FOR_GPU, live_base
from sightloop.service.roster import learner_of
from sightloop.service.workers.context import Context
from sightloop.service.workers.controller import CameraController
from sightloop.service.workers.episodes import EpisodeWriter
from sightloop.serving.background import stored_background
from sightloop.serving.base_lock import BaseLock
from sightloop.serving.pacer import GPU_TIMING_SHARE, UNANSWERED, Dispatcher
from sightloop.serving.predictor import Server
from sightloop.serving.results import Event, Reporter
from sightloop.storage.recordings import may_learn
from sightloop.storage.run import Camera, Run
from sightloop.stream.camera import Link
from sightloop.stream.recording import Recording
from sightloop.stream.source import read_live

_SILENT_SECONDS = 45.0


class _NewestFrame:
    """Decodes on a thread at the source's own pace, whatever detection does, and keeps only the newest frame."""

    def __init__(self, context: Context, feed: Feed, announce: Callable[[Recording], None]) -> None:
        self._frames: deque[Frame] = deque(maxlen=1)
        self._arrived, self.link, self.heard_at = threading.Event(), Link("starting"), time.monotonic()
        frames = read_live(
            feed.source,
            context.plan.settings.fps,
            self._hear,
            lambda text: context.report(Complaint(text, 1)),
            announce,
        )

        def decode() -> None:
            for frame in frames:
                self._frames.append(frame)
                self._arrived.set()

        self._thread = threading.Thread(target=decode, daemon=True)
        self._thread.start()

    @property
    def ended(self) -> bool:
        return not self._thread.is_alive() and not self._frames

    def wait_for_frame(self, seconds: float) -> Frame | None:
        self._arrived.wait(seconds)
        self._arrived.clear()
        return self._frames.pop() if self._frames else None

    def _hear(self, link: Link) -> None:
        self.link, self.heard_at = link, time.monotonic()


def _open_dispatcher(context: Context, camera: Camera, server: Server) -> Dispatcher:
    plan, outbox, executor = context.plan, context.base_outbox(camera), ThreadPoolExecutor(1)
    if plan.devices.gpus and not plan.own_base:
        # A GPU looks at all the cameras' frames together, so none waits for a turn.
        lock = BaseLock(context.sockets / f"turn-{camera.id}", 1)
        return Dispatcher(live_base(outbox, FOR_GPU), server, plan.tier, executor, lock, GPU_TIMING_SHARE)
    lock = BaseLock(context.sockets / "turn", len(plan.feeds))
    return Dispatcher(live_base(outbox, FOR_CPU), server, plan.tier, executor, lock)


def watch(context: Context, feed: Feed) -> None:
    plan, camera = context.plan, feed.camera
    learner = context.outbox(learner_of(plan, camera), 4)
    outputs, episodes = context.outbox("outputs", 2000), EpisodeWriter(plan, camera)
    with Run(plan.folder) as run:
        dispatcher = _open_dispatcher(context, camera, Server(stored_background(run, camera), {}))
        # Counting from the clock, a restarted process doesn't give a track's number to another.
        reporter = Reporter(camera.name, run.classes, first_track=int(time.time() * 1000))

    def announce(recording: Recording) -> None:
        episodes.held_out.add(recording.segment)
        with suppress(sqlite3.OperationalError), Run(plan.folder) as run:
            if may_learn(run, recording.fingerprint()):
                episodes.held_out.remove(recording.segment)

    controller = CameraController(context, camera, dispatcher, episodes)
    controller.start()
    newest, tally = _NewestFrame(context, feed, announce), FrameCounts(camera.id, Counter())
    events: list[Event] = []

    while not newest.ended:
        if frame := newest.wait_for_frame(0.25):
            last, answer = dispatcher.last, dispatcher.answer(frame)
            tally.served[answer.model] += 1
            tally.dropped += max(frame.index - last.index - 1, 0) if last and last.segment == frame.segment else 0
            tally.age = max(time.time() - frame.time, 0)
            tally.serving = f"{answer.model} v{answer.version}" if answer.version else answer.model
            controller.latest = frame, reporter.report(frame, answer, tally.age)
            tally.tier = dispatcher.answering_tier
            # An unanswered frame isn't reported, but the tracks that ended with it must be.
            events += controller.latest[1].events
            if answer is not UNANSWERED:
                if plan.has_outputs:
                    outputs.send(replace(controller.latest[1], events=events))
                events = []
            episodes.offer(frame)
        else:
            dispatcher.collect(time.time())
        if time.monotonic() - newest.heard_at < _SILENT_SECONDS and context.heartbeat():
            context.report(LinkState(camera.id, newest.link.state, newest.link.refused))
            context.report(tally)
            tally = FrameCounts(camera.id, Counter(), age=tally.age, serving=tally.serving, tier=tally.tier)

    context.report(tally)
    context.report(LinkState(camera.id, "ended"))
    episodes.close()
    while True:  # Again and again, for a learner that restarts.
        context.heartbeat()
        dispatcher.collect(time.time())
        learner.send(SourceEnded(camera.id))
        time.sleep(0.5)
