"""Labels every camera's keyframes, fills the replay buffer and asks for rounds."""

import sqlite3
import time

from sightloop.adapter.buffer import Batch, ReplayBuffer
from sightloop.adapter.controls import read_controls, why_not_learning
from sightloop.adapter.labeller import Labeller
from sightloop.adapter.rounds import next_round, request_round
from sightloop.adapter.syllabus import Syllabus
from sightloop.files import is_disk_full
from sightloop.run import Camera, Run
from sightloop.service.bookmarks import Bookmarks
from sightloop.service.looks import base_for
from sightloop.service.messages import Finished, Picked, SourceEnded, TakeEnded, TakeStarted, ToLabeller
from sightloop.service.workers.context import Context


def label(context: Context) -> None:
    plan, settings = context.plan, context.plan.settings
    context.stand_back()
    run = Run(plan.folder)
    second_look = base_for(run, plan).second_look
    syllabus = Syllabus(run.base, run.classes, settings, plan.threads, context.beat)

    labellers: dict[int, tuple[int, Labeller]] = {}

    def desk(id: int) -> tuple[Camera, Labeller]:
        """A new labeller after an erasure, since the old one holds pictures from before it."""
        camera = next(each for each in run.cameras() if each.id == id)
        erasures = read_controls(run, camera).erasures
        if id not in labellers or labellers[id][0] != erasures:
            labellers[id] = erasures, Labeller(second_look, syllabus.rules(), ReplayBuffer(run, camera).background())
        return camera, labellers[id][1]

    inbox, unended = context.inbox(ToLabeller, depth=1), {feed.camera.id for feed in plan.feeds}
    recording: str | None = None
    while unended or plan.teaches_at:
        context.beat()
        # A replay stands still during a round, so that what each round sees depends on the video alone.
        if not plan.live and (next_round(run) or why_not_learning(run, plan.feeds[0].camera)):
            time.sleep(0.1)
            continue
        if not (message := inbox.receive(0.5)):
            continue
        camera, labeller = desk(message.camera)
        match message:
            case TakeStarted():
                recording = message.fingerprint
            case Picked():
                for batch in labeller.add(message.keyframe):
                    _store(context, run, camera, [batch], recording, batch.next_frame)
            case TakeEnded():
                _store(context, run, camera, labeller.flush(), recording, None)
                recording = None
            case SourceEnded() if camera.id in unended:
                unended.remove(camera.id)
                _store(context, run, camera, labeller.flush(), None, None)
                for method in settings.method:
                    request_round(run, camera, method, ReplayBuffer(run, camera).keyframes, last=True)
    context.report(Finished())


def _store(
    context: Context, run: Run, camera: Camera, batches: list[Batch], recording: str | None, next_frame: int | None
) -> None:
    """Examples, bookmark and round go in together, so that a kill neither loses nor repeats any."""
    buffer = ReplayBuffer(run, camera)
    try:
        with run.transaction():
            for batch in batches:
                buffer.add(batch, int(context.plan.settings.buffer_megabytes * 1e6))
            if recording:
                Bookmarks(run, camera).move(recording, next_frame)
            for method in context.plan.settings.method:
                request_round(run, camera, method, buffer.keyframes)
    except sqlite3.OperationalError as error:
        # A live camera will give more. A replay goes back to its bookmark, and waits for room.
        if not (is_disk_full(error) and context.plan.live):
            raise
