"""The product's learner in this process, with any base. The same seed and threads give the same models."""

import concurrent.futures
import contextlib
import json
import multiprocessing
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import torch

from sightloop.adapter.learner import Learner
from sightloop.adapter.recipe import Recipe
from sightloop.config import DEFAULT_BASE, Settings
from sightloop.models.compute import Compute
from sightloop.storage.rounds import Round, RoundLog
from sightloop.storage.run import own_run


@contextlib.contextmanager
def scratch_run(classes):
    with tempfile.TemporaryDirectory() as folder, own_run(Path(folder), DEFAULT_BASE, classes) as run:
        run.register("camera", None)
        yield run


def replay(run, frames, base, seed=0, only_last=False, **settings):
    """Yields each round's verdict. `only_last` skips the rounds before the video ends."""
    camera = run.cameras()[0]
    recipe = Recipe(run.base, run.classes, Settings(method="specialist", **settings), Compute(threads=1))
    learner = Learner(run, base, recipe, seed)
    # With no method, no round falls due.
    early = Learner(run, base, replace(recipe, settings=Settings(**settings))) if only_last else learner
    for episode in recipe.recorder(None, 0).record(frames):
        early.add(camera, episode)
        yield from _verdicts(run, early)
    learner.request_long_round(camera)
    yield from _verdicts(run, learner)


def _verdicts(run, learner):
    while task := learner.next_task():
        learner.step()
        if isinstance(task, Round):
            yield RoundLog(run, task.camera).last_verdict()


def in_parallel(folder, jobs):
    """Does each of `{name: (function, *arguments)}` on one core. Results are kept, so a stopped benchmark resumes."""
    folder.mkdir(parents=True, exist_ok=True)
    cores, spawn = len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(cores, spawn, max_tasks_per_child=1) as pool:
        futures = {name: pool.submit(_kept, folder / f"{name}.json", *job) for name, job in jobs.items()}
        return {name: future.result() for name, future in futures.items()}


def _kept(path, work, *arguments):
    if not path.exists():
        torch.set_num_threads(1)
        cv2.setNumThreads(1)
        path.write_text(json.dumps(work(*arguments)))
    return json.loads(path.read_text())
