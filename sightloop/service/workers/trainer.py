"""Does the rounds that the labeller asks for."""

import sqlite3
import time
from functools import partial

from sightloop.adapter.rounds import Round, finish_round, next_round
from sightloop.adapter.syllabus import Syllabus
from sightloop.adapter.trainer import Trainer
from sightloop.files import is_disk_full
from sightloop.run import Run
from sightloop.service.clock import time_left
from sightloop.service.workers.context import Context

_MOST_ATTEMPTS = 3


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
        # A round that always fails, or runs out of memory, must not keep the other cameras' waiting for ever.
        attempts = context.sockets / f"round-{round.number}"
        with attempts.open("ab") as tally:
            tally.truncate(tried := tally.tell() + 1)
        try:
            if plan.live and tried > _MOST_ATTEMPTS:
                finish_round(run, round, f"v{round.number} failed: the trainer died {_MOST_ATTEMPTS} times on it")
            else:
                trainer.do(round, partial(progress, round, time.monotonic()))
        except (OSError, sqlite3.OperationalError) as error:
            if not is_disk_full(error):
                raise
            time.sleep(1)
        attempts.unlink()
