"""One live camera, from its packets to its results. Its episodes go to the run, for the learner to find."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable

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
from sightloop.service.workers.reporting import LiveReporter
from sightloop.serving.background import stored_background
from sightloop.serving.pacer import CPU_TIMING_SHARE, GPU_TIMING_SHARE, Pacer
from sightloop.serving.predictor import Predictor
from sightloop.serving.results import Result
from sightloop.storage.run import Camera, Run
from sightloop.stream.camera import Link
from sightloop.stream.recording import Recording
from sightloop.stream.source import read_live

_SILENT_SECONDS = 45.0
"""A decoder that says nothing for this long has hung. The heartbeat then stops, so the process is restarted."""
_MOST_WAITING, _LONGEST_WAIT = 8, 0.2
"""Frames that wait for their answers, and the seconds after which one gives way to a newer one."""


class _FreshFrames:
    """Decodes on a thread at the source's own pace, whatever detection does, and keeps only the newest frames."""

    def __init__(self, context: Context, feed: Feed, announce: Callable[[Recording], None]) -> None:
        self._frames: deque[tuple[Frame, float]] = deque(maxlen=_MOST_WAITING)
        self._arrived, self.link, self.heard_at = threading.Event(), Link("starting"), time.monotonic()
        frames = read_live(
            feed.source,
            context.plan.folder,
            context.plan.settings.fps,
            self._hear,
            lambda text: context.complain(text, 1),
            announce,
        )

        def decode() -> None:
            for frame in frames:
                self._frames.append((frame, time.monotonic()))
                self._arrived.set()

        self._thread = threading.Thread(target=decode, daemon=True)
        self._thread.start()

    @property
    def ended(self) -> bool:
        return not self._thread.is_alive() and not self._frames

    def wait_for_frame(self, seconds: float) -> tuple[Frame, float] | None:
        """The next, and the seconds since it arrived."""
        self._arrived.clear()
        if not self._frames:
            self._arrived.wait(seconds)
        while self._frames:
            frame, arrived_at = self._frames.popleft()
            age = time.monotonic() - arrived_at
            if age < _LONGEST_WAIT or not self._frames:
                return frame, age
        return None

    def _hear(self, link: Link) -> None:
        self.link, self.heard_at = link, time.monotonic()


def watch(context: Context, feed: Feed) -> None:
    plan, camera = context.plan, feed.camera
    learner = context.outbox(learner_of(plan, camera), 4)
    base = live_base(context.base_outbox(camera), FOR_GPU if plan.base_is_on_gpu else FOR_CPU, plan.base_has_glance)
    episodes = EpisodeWriter(context, camera)
    with Run(plan.folder) as run:
        pacer = _open_pacer(context, camera, base, len(run.classes))
        predictor = Predictor(base, plan.tier, {}, stored_background(run, camera), pacer=pacer)
        reporter = LiveReporter(context, camera, run.classes)
    controller = CameraController(context, camera, predictor, pacer, episodes, reporter)
    controller.start()
    fresh, counts = _FreshFrames(context, feed, episodes.check_recording), FrameCounts(camera.id, Counter())

    while not fresh.ended:
        if waited := fresh.wait_for_frame(0.25):
            frame, pacer.age = waited
            previous = pacer.last_frame
            result = reporter.report(frame, predictor.predict(frame))
            controller.note_answer(frame, result)
            episodes.offer(frame)
            _count(counts, result, pacer.answering_tier, _frames_between(previous, frame))
            counts.live_version = controller.loader.live_version(pacer.answering_tier, result)
        elif fresh.link.state != "up":
            reporter.interrupt()
        if time.monotonic() - fresh.heard_at < _SILENT_SECONDS and context.heartbeat():
            context.report(LinkState(camera.id, fresh.link.state, fresh.link.refused))
            context.report(counts)
            counts = replace(counts, served=Counter(), dropped=0)

    reporter.interrupt(is_last=True)
    context.report(counts)
    context.report(LinkState(camera.id, "ended"))
    episodes.close()
    while True:  # Again and again, for a learner that restarts.
        context.heartbeat()
        learner.send(SourceEnded(camera.id))
        time.sleep(0.5)


def _open_pacer(context: Context, camera: Camera, base: Base, classes: int) -> Pacer:
    on_gpu = context.plan.base_is_on_gpu
    # A GPU looks at all the cameras' frames together, so none waits for another.
    shared = context.shared_detector("base", camera, is_shared=not on_gpu)
    return Pacer(base, context.plan.tier, shared, classes, GPU_TIMING_SHARE if on_gpu else CPU_TIMING_SHARE)


def _frames_between(previous: Frame | None, frame: Frame) -> int:
    return max(frame.index - previous.index - 1, 0) if previous and previous.segment == frame.segment else 0


def _count(counts: FrameCounts, result: Result, tier: Tier, dropped: int) -> None:
    counts.served[result.model] += 1
    counts.dropped += dropped
    counts.age, counts.tier = result.delay, tier
    counts.serving = f"{result.model} v{result.version}" if result.version else result.model
