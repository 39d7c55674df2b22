"""One live camera, from its packets to its results. Its episodes go to the run, for the learner to find."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from sightloop.core.tiers import Tier
from sightloop.core.types import Frame
from sightloop.models.bases.base import Base
from sightloop.service.messages import FrameCounts, LinkState, SourceEnded
from sightloop.service.plan import Feed
from sightloop.service.remote_detector import FOR_CPU, FOR_GPU, live_base
from sightloop.service.roster import learner_of
from sightloop.service.workers.context import Context
from sightloop.service.workers.controller import CameraController
from sightloop.service.workers.episodes import EpisodeWriter
from sightloop.serving.background import stored_background
from sightloop.serving.base_lock import BaseLock
from sightloop.serving.pacer import GPU_TIMING_SHARE, UNANSWERED, Pacer
from sightloop.serving.predictor import Predictor
from sightloop.serving.results import Event, Reporter, Result
from sightloop.storage.run import Camera, Run
from sightloop.stream.camera import Link
from sightloop.stream.recording import Recording
from sightloop.stream.source import read_live

_SILENT_SECONDS = 45.0
"""A decoder that says nothing for this long has hung. The heartbeat then stops, so the process is restarted."""


class _NewestFrame:
    """Decodes on a thread at the source's own pace, whatever detection does, and keeps only the newest frame."""

    def __init__(self, context: Context, feed: Feed, announce: Callable[[Recording], None]) -> None:
        self._frames: deque[Frame] = deque(maxlen=1)
        self._arrived, self.link, self.heard_at = threading.Event(), Link("starting"), time.monotonic()
        frames = read_live(
            feed.source,
            context.plan.settings.fps,
            self._hear,
            lambda text: context.complain(text, 1),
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


def watch(context: Context, feed: Feed) -> None:
    plan, camera = context.plan, feed.camera
    learner, outputs = context.outbox(learner_of(plan, camera), 4), context.outbox("outputs", 2000)
    base = live_base(context.base_outbox(camera), FOR_GPU if plan.base_is_on_gpu else FOR_CPU)
    pacer, episodes = _open_pacer(context, camera, base), EpisodeWriter(context, camera)
    with Run(plan.folder) as run:
        predictor = Predictor(base, plan.tier, {}, stored_background(run, camera), pacer=pacer)
        # Counting from the clock, a restarted process doesn't give a track's number to another.
        reporter = Reporter(camera.name, run.classes, first_track=int(time.time() * 1000))
    controller = CameraController(context, camera, predictor, pacer, episodes)
    controller.start()
    newest, counts = _NewestFrame(context, feed, episodes.check_recording), FrameCounts(camera.id, Counter())
    events: list[Event] = []

    while not newest.ended:
        if frame := newest.wait_for_frame(0.25):
            previous = pacer.last_frame
            prediction = predictor.predict(frame)
            result = reporter.report(frame, prediction, delay=max(time.time() - frame.time, 0))
            controller.latest = frame, result
            # An unanswered frame isn't reported, but the tracks that ended with it must be.
            events += result.events
            if prediction.model != UNANSWERED.model:
                if plan.has_outputs:
                    outputs.send(replace(result, events=events))
                events = []
            episodes.offer(frame)
            _count(counts, result, pacer.answering_tier, _frames_between(previous, frame))
        else:
            pacer.collect(time.time())
        if time.monotonic() - newest.heard_at < _SILENT_SECONDS and context.heartbeat():
            context.report(LinkState(camera.id, newest.link.state, newest.link.refused))
            context.report(counts)
            counts = replace(counts, served=Counter(), dropped=0)

    context.report(counts)
    context.report(LinkState(camera.id, "ended"))
    episodes.close()
    while True:  # Again and again, for a learner that restarts.
        context.heartbeat()
        pacer.collect(time.time())
        learner.send(SourceEnded(camera.id))
        time.sleep(0.5)


def _open_pacer(context: Context, camera: Camera, base: Base) -> Pacer:
    plan, executor = context.plan, ThreadPoolExecutor(1)
    if plan.base_is_on_gpu:  # It looks at all the cameras' frames together, so none waits for another.
        return Pacer(
            base, plan.tier, executor, BaseLock(context.sockets / f"base-{camera.id}.lock", 1), GPU_TIMING_SHARE
        )
    return Pacer(base, plan.tier, executor, BaseLock(context.sockets / "base.lock", len(plan.feeds)))


def _frames_between(previous: Frame | None, frame: Frame) -> int:
    return max(frame.index - previous.index - 1, 0) if previous and previous.segment == frame.segment else 0


def _count(counts: FrameCounts, result: Result, tier: Tier, dropped: int) -> None:
    counts.served[result.model] += 1
    counts.dropped += dropped
    counts.age, counts.tier = result.delay, tier
    counts.serving = f"{result.model} v{result.version}" if result.version else result.model
