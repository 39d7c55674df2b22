"""Scores each camera's history on its held-out clip. No worker that learns opens a clip or its labels."""

import time

from sightloop.evaluation.clips import clips, labelled_clip
from sightloop.evaluation.curve import unscored
from sightloop.evaluation.heldout import HeldOut
from sightloop.models.base import Base
from sightloop.run import Run
from sightloop.service.looks import base_for
from sightloop.service.scoring import Marker, suggest
from sightloop.service.workers.context import Context


def score(context: Context) -> None:
    plan, files = context.plan, context.plan.heldout
    context.stand_back()
    run, markers = Run(plan.folder), dict[int, Marker]()
    given = HeldOut(files.clip, files.labels, run.classes, plan.settings.fps) if files else None
    base: Base | None = None
    while True:
        context.beat()
        busy = False
        for camera in run.cameras():
            for each in clips(run, camera)[:1]:
                if each.frames and each.suggested(each.frames - 1) is None:
                    suggest(each, base := base or base_for(run, plan), context.beat)
            clip = None if files and files.camera.id == camera.id else labelled_clip(run, camera)
            heldout = HeldOut(clip.video, clip.labels, run.classes) if clip else given
            if heldout and (clip or (files and files.camera.id == camera.id)) and unscored(run, camera, heldout.key):
                if camera.id not in markers or markers[camera.id].clip != clip:
                    folder = clip.folder if clip else context.sockets / "heldout"
                    markers[camera.id] = Marker(run, camera, clip, folder, plan.threads)
                markers[camera.id].mark_next(heldout, base := base or base_for(run, plan), context.beat)
                busy = True
        if not busy:
            base = None  # It takes much memory, and may not be needed again for hours.
            time.sleep(0.5)
