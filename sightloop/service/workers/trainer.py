"""Does the rounds that the labeller asks for."""

import time
from functools import partial

from sightloop.adapter.rounds import Round, finish_round, next_round
from sightloop.adapter.syllabus import Syllabus
from sightloop.adapter.trainer import Trainer
from sightloop.files import is_disk_full
from sightloop.run import Run
from sightloop.service.clock import time_left
from sightloop.service.workers.context import Context


def train(context: Context) -> None:
    plan = context.plan
    context.stand_back()
    import torch

    if plan.threads:
        torch.set_num_threads(plan.threads)
    run = Run(plan.folder)
    trainer = Trainer(run, Syllabus(run.base, run.classes, plan.settings, plan.threads, context.beat), plan.seed)

    def progress(round: Round, started: float, share: float) -> None:
        left = time_left(time.monotonic() - started, share)
        context.beat(f"training v{round.number} for {round.camera.name}: {share:.0%}{left}")

    while True:
        context.beat()
        if not (round := next_round(run)):
            time.sleep(0.2)
            continue
        try:
            trainer.do(round, partial(progress, round, time.monotonic()))
        except Exception as error:
            if is_disk_full(error):
                time.sleep(1)
                continue
            if plan.live:  # A round that always fails must not keep the other cameras' waiting for ever.
                finish_round(run, round, f"v{round.number} failed: {type(error).__name__}")
            raise
