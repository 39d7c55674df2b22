"""Scores each camera's history on its held-out clip. No worker that learns opens a clip or its labels."""

import functools
import os
import sqlite3
import time

import cv2

from sightloop.adapter.vetoes import Vetoes
from sightloop.errors import InputError
from sightloop.evaluation.clips import clips, labelled_clip
from sightloop.evaluation.curve import unscored
from sightloop.evaluation.heldout import HeldOut
from sightloop.files import is_disk_full
from sightloop.run import Camera, Run
from sightloop.service.looks import base_for
from sightloop.service.scoring import Marker, suggest
from sightloop.service.workers.context import Context


def score(context: Context) -> None:
    plan, files = context.plan, context.plan.heldout
    run, markers = Run(plan.folder), dict[int, tuple[str, Marker]]()
    given = HeldOut(files.clip, files.labels, run.classes, plan.settings.fps) if files else None
    base = functools.cache(lambda: base_for(run, plan, plan.threads))
    if files and given and unscored(run, files.camera):
        # The learner may wait for this conversion of the base, so it must not be left to idle time.
        base().published.detect(next(given.frames()))
    if plan.live and plan.feeds and cv2.getNumberOfCPUs() > 1:
        context.use_only_idle_time()
    else:
        os.nice(10)

    def attend(camera: Camera) -> bool:
        """False if there was nothing to score."""
        for each in clips(run, camera)[:1]:
            if each.frames and each.suggested(each.frames - 1) is None:
                suggest(each, base(), context.beat)
        is_given = files is not None and files.camera.id == camera.id
        clip, vetoes = None if is_given else labelled_clip(run, camera), Vetoes.read(run, camera)
        heldout = HeldOut(clip.video, clip.labels, run.classes) if clip else given if is_given else None
        # A whole curve is under the same vetoes, or it would show a gain that they made.
        if not heldout or not unscored(run, camera, heldout.key + vetoes.key):
            return False
        setting = heldout.recording.fingerprint() + vetoes.key
        if camera.id not in markers or markers[camera.id][0] != setting:
            folder = clip.folder if clip else context.sockets / "heldout"
            markers[camera.id] = setting, Marker(run, camera, clip, vetoes, folder, plan.threads)
        markers[camera.id][1].mark_next(heldout, base(), context.beat)
        return True

    failures = 0
    while True:
        context.beat()
        try:
            busy, failures = any([attend(camera) for camera in run.cameras()]), 0  # noqa: C419
        except (InputError, OSError, sqlite3.OperationalError) as error:
            # Its owner may have erased or changed a clip meanwhile, which the next pass will find settled.
            busy, failures = False, failures + (not is_disk_full(error))
            if failures > 3:
                raise
        if not busy:
            base.cache_clear()  # It takes much memory, and may not be needed again for hours.
            time.sleep(0.5)
