"""Holds the base, and any version as slow, for all the live cameras."""

import functools
from contextlib import suppress

from sightloop.models.checkpoints import DamagedCheckpoint
from sightloop.models.detector import Detector
from sightloop.models.store import ModelStore, load_detector
from sightloop.run import Run
from sightloop.service.looks import answer_look, base_for
from sightloop.service.messages import Look, LookAt
from sightloop.service.workers.context import Context


def look(context: Context) -> None:
    plan = context.plan
    context.let_cameras_go_first()
    run, cameras = Run(plan.folder), {feed.camera.id: feed.camera for feed in plan.feeds}
    base = base_for(run, plan, plan.threads)

    @functools.lru_cache(2 * len(cameras))
    def version(camera: int, number: int) -> Detector:
        return load_detector(ModelStore(run, cameras[camera]).load(number), plan.threads)

    def detector_for(look: Look) -> Detector | None:
        with suppress(DamagedCheckpoint):
            return getattr(base, look) if isinstance(look, str) else version(*look)
        return None

    inbox = context.inbox(LookAt, depth=2)
    while True:
        context.beat()
        answer_look(inbox, detector_for)
