"""Labels every camera's keyframes, fills the replay buffer and asks for rounds."""

import os
import time

from sightloop.adapter.buffer import Batch, ReplayBuffer
from sightloop.adapter.labeller import Labeller
from sightloop.adapter.rounds import next_round, request_round
from sightloop.adapter.syllabus import Syllabus
from sightloop.models.base import load_base
from sightloop.run import Camera, Run
from sightloop.service.bookmarks import Bookmarks
from sightloop.service.messages import Finished, Picked, SourceEnded, TakeEnded, TakeStarted, ToLabeller
from sightloop.service.workers.context import Context


def label(context: Context) -> None:
    plan, settings = context.plan, context.plan.settings
    os.nice(5)
    run = Run(plan.folder)
    second_look = load_base(run.base, run.classes, plan.threads).second_look
    cameras = {feed.camera.id: feed.camera for feed in plan.feeds}
    syllabus = Syllabus(run.base, run.classes, settings, plan.threads, context.beat)
    labellers = {
        id: Labeller(second_look, syllabus.rules(), ReplayBuffer(run, camera).background())
        for id, camera in cameras.items()
    }
    inbox = context.inbox(ToLabeller, depth=1)
    recording: str | None = None
    while labellers:
        context.beat()
        # A replay stands still during a round, so that what each round sees depends on the video alone.
        if not plan.live and next_round(run):
            time.sleep(0.1)
            continue
        match message := inbox.receive(0.5):
            case TakeStarted():
                recording = message.fingerprint
            case Picked():
                for batch in labellers[message.camera].add(message.keyframe):
                    _store(context, run, cameras[message.camera], [batch], recording, batch.next_frame)
            case TakeEnded():
                _store(context, run, cameras[message.camera], labellers[message.camera].flush(), recording, None)
                recording = None
            case SourceEnded() if message.camera in labellers:
                camera = cameras[message.camera]
                _store(context, run, camera, labellers.pop(camera.id).flush(), None, None)
                for method in settings.method:
                    request_round(run, camera, method, ReplayBuffer(run, camera).keyframes, last=True)
    context.report(Finished())


def _store(
    context: Context, run: Run, camera: Camera, batches: list[Batch], recording: str | None, next_frame: int | None
) -> None:
    """Examples, bookmark and round go in together, so that a kill neither loses nor repeats any."""
    buffer = ReplayBuffer(run, camera)
    with run.transaction():
        for batch in batches:
            buffer.add(batch, int(context.plan.settings.buffer_megabytes * 1e6))
        if recording:
            Bookmarks(run, camera).move(recording, next_frame)
        for method in context.plan.settings.method:
            request_round(run, camera, method, buffer.keyframes)
