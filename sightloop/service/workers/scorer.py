"""Scores each entry of the history on the held-out clip. No other worker opens the clip or its labels."""

import os
import time
from dataclasses import replace

from sightloop.adapter.buffer import ReplayBuffer
from sightloop.adapter.serving import Server
from sightloop.evaluation.curve import draw_curve, read_curve, unscored
from sightloop.evaluation.heldout import HeldOut
from sightloop.files import write_atomically
from sightloop.models.base import Base, load_base
from sightloop.models.history import Lineup
from sightloop.models.remembered import Remembered
from sightloop.models.store import ModelStore
from sightloop.run import Run
from sightloop.service.messages import Complaint
from sightloop.service.stored import load_adapted
from sightloop.service.workers.context import Context
from sightloop.tiers import Tier
from sightloop.types import Detections, Frame


def score(context: Context) -> None:
    plan = context.plan
    assert plan.heldout
    os.nice(10)
    run, camera = Run(plan.folder), plan.heldout.camera
    heldout = HeldOut(plan.heldout.clip, plan.heldout.labels, run.classes, plan.settings.fps)
    looks = load_base(run.base, run.classes, plan.threads)
    base = Base(Remembered(looks.published, len(heldout)), Remembered(looks.second_look, len(heldout)))

    def ap50(lineup: Lineup, tier: Tier) -> float:
        wanted = {tier: [lineup.seat(tier)]}
        adapted = load_adapted(run, camera, wanted, lambda text: context.report(Complaint(text)), plan.threads)
        server = Server(ReplayBuffer(run, camera).background(), adapted)

        def detect(frame: Frame) -> Detections:
            context.beat(f"scoring {f'v{lineup.version}' if lineup.version else 'the base'} on the held-out clip")
            return server.answer(frame, tier, base).found

        return heldout.score(detect).ap50

    while True:
        context.beat()
        for position, swap in unscored(run, camera):
            best = fast = None
            if {swap.lineup.best.version, swap.lineup.fast.version} <= {0, *ModelStore(run, camera).versions()}:
                best, fast = ap50(swap.lineup, Tier.BEST), ap50(swap.lineup, Tier.FAST)
            # The picture comes first, because the last score's arrival ends the run.
            points = read_curve(run, camera)
            points[position] = replace(points[position], ap50=best, ap50_fast=fast)
            write_atomically(run.folder / "ap.png", draw_curve(points, camera.name, run.seconds))
            run.db.execute("REPLACE INTO scores VALUES (?, ?, ?, ?)", (swap.id, heldout.key, best, fast))
        time.sleep(0.5)
