"""Steps the learner through the live cameras' episodes, at the machine's own pace."""

import os
import sqlite3
import time
from contextlib import suppress
from dataclasses import replace

from sightloop.adapter.learner import Learner, Task
from sightloop.adapter.recipe import Recipe
from sightloop.core.files import is_disk_full
from sightloop.models.bases.base import Base
from sightloop.models.compute import Compute
from sightloop.models.devices import hide_gpus
from sightloop.service.messages import Finished, SourceEnded
from sightloop.service.remote_detector import RemoteScout, base_for
from sightloop.service.workers.context import Context
from sightloop.storage.activity import Activity, record_activity
from sightloop.storage.rounds import Round
from sightloop.storage.run import Camera, Run
from sightloop.stream.changes import Changed
from sightloop.stream.transport import Inbox

_MOST_ATTEMPTS = 3
_MOST_STREAMS = 6
_NICENESS = 8
"""A late look spoils a camera's boxes, and a late round hardly shows. Learning still gets a seventh of a busy core."""
_REPORT_SECONDS = (1.0, 15.0)
"""Between two records of what the learner is doing: while that changes, and while it doesn't."""


class ActivityReporter:
    """Call it often from a worker's own loop. It is that worker's heartbeat too."""

    def __init__(self, context: Context, run: Run) -> None:
        self._context, self._run = context, run
        self._recorded: Activity | None = None
        self._recorded_at = -_REPORT_SECONDS[1]

    def __call__(self, activity: Activity) -> None:
        self._context.heartbeat()
        new_step = self._recorded is None or activity.step != self._recorded.step
        if new_step or time.monotonic() - self._recorded_at >= _REPORT_SECONDS[activity == self._recorded]:
            with suppress(sqlite3.OperationalError):  # A full disk shows elsewhere.
                record_activity(self._run, replace(activity, live=self._context.plan.live))
            self._recorded, self._recorded_at = activity, time.monotonic()


def load_for_cpu(context: Context) -> tuple[Base, Compute]:
    """The base and the hardware to learn with, on a machine with no NVIDIA GPU."""
    hide_gpus()
    import torch

    plan = context.plan
    if plan.learner_threads:
        torch.set_num_threads(plan.learner_threads)
    streams = min(plan.learner_threads or os.process_cpu_count() or 1, _MOST_STREAMS)
    compute = plan.devices.compute(plan.learner_threads, streams)
    with Run(plan.folder) as run:
        return base_for(run, plan, compute), compute


def open_learner(context: Context, run: Run, base: Base, compute: Compute, gpu: int = 0) -> Learner:
    """For the cameras of the GPU at that position. With one GPU or none, that is all of them."""
    plan = context.plan

    def is_own(camera: Camera) -> bool:
        return plan.gpu_of(camera) == gpu

    if plan.scout:
        base = replace(base, scout=RemoteScout(context.scout_outbox(), context.scout_marker))
    recipe = Recipe(run.base, run.classes, plan.settings, compute, context.heartbeat, plan.live)
    return Learner(run, base, recipe, plan.seed, ActivityReporter(context, run), is_own=is_own)


def learn(context: Context) -> None:
    context.let_cameras_go_first(_NICENESS if context.plan.feeds else 0)
    learn_with(context, context.learner_inbox(), *load_for_cpu(context))


def learn_with(context: Context, inbox: Inbox, base: Base, compute: Compute, gpu: int = 0) -> None:
    """Until every source has ended and all of it is learned. A camera never ends, and nor does a teacher."""
    plan = context.plan
    learner = open_learner(context, Run(plan.folder), base, compute, gpu)
    cameras = [feed.camera for feed in plan.feeds if plan.gpu_of(feed.camera) == gpu]
    ended: set[int] = set()
    message = None
    while True:
        while message := message or inbox.receive(0):
            if isinstance(message, SourceEnded):
                ended.add(message.camera)
            message = None
        try:
            if _step(context, learner):
                continue
            learner.use_spare_time()
            for camera in cameras:
                if camera.id in ended:
                    learner.request_long_round(camera)
            if learner.next_task():
                continue
            if cameras and len(ended) == len(cameras):
                context.report(Finished(context.name))
                return
        except (OSError, sqlite3.OperationalError) as error:
            if not is_disk_full(error):
                raise
        message = context.wait_for_message(inbox)


def _step(context: Context, learner: Learner) -> bool:
    """A task that always fails, or runs out of memory, must not keep the others waiting for ever."""
    if not (task := learner.next_task()):
        learner.rest()
        return False
    tally = context.sockets / _name_of(task)
    attempts = int(tally.read_text() or 0) if tally.exists() else 0
    tally.write_text(str(attempts + 1))
    try:
        if attempts >= _MOST_ATTEMPTS:
            learner.give_up(task, f"the learner died {_MOST_ATTEMPTS} times on it")
        else:
            learner.do(task)
    except (OSError, sqlite3.OperationalError) as error:
        if is_disk_full(error):
            tally.unlink()
        raise
    tally.unlink()
    if isinstance(task, Round):
        context.report(Changed(task.camera.id))
    return True


def _name_of(task: Task) -> str:
    return f"round-{task.number}" if isinstance(task, Round) else f"episode-{task.id}"
