"""Does the rounds that the labeller asks for."""

import os
import time
from functools import partial

from sightloop.adapter.rounds import Round, next_round
from sightloop.adapter.syllabus import Syllabus
from sightloop.adapter.trainer import Trainer
from sightloop.run import Run
from sightloop.service.workers.context import Context


def train(context: Context) -> None:
    plan = context.plan
    os.nice(10)
    import torch

    if plan.threads:
        torch.set_num_threads(plan.threads)
    run = Run(plan.folder)
    trainer = Trainer(run, Syllabus(run.base, run.classes, plan.settings, plan.threads, context.beat), plan.seed)

    def progress(round: Round, share: float) -> None:
        context.beat(f"training v{round.number} for {round.camera.name}: {share:.0%}")

    while True:
        context.beat()
        if round := next_round(run):
            trainer.do(round, partial(progress, round))
        else:
            time.sleep(0.2)
