"""What `replay` does, in one process and with any base. The same seed and threads give the same models."""

import concurrent.futures
import contextlib
import json
import multiprocessing
import os
import tempfile
from pathlib import Path

import cv2
import torch

from sightloop.adapter.buffer import ReplayBuffer
from sightloop.adapter.keyframes import Keyframe
from sightloop.adapter.labeller import Labeller
from sightloop.adapter.rounds import next_round, request_round
from sightloop.adapter.syllabus import Syllabus
from sightloop.adapter.trainer import Trainer
from sightloop.config import DEFAULT_BASE, Settings
from sightloop.run import own_run


@contextlib.contextmanager
def scratch_run(classes):
    with tempfile.TemporaryDirectory() as folder, own_run(Path(folder), DEFAULT_BASE, classes) as run:
        run.register("camera", None)
        yield run


def replay(run, frames, base, seed=0, only_last=False, **settings):
    """Yields each round's verdict. `only_last` skips the rounds before the video ends."""
    settings, camera = Settings(**settings), run.cameras()[0]
    syllabus = Syllabus(run.base, run.classes, settings, threads=1)
    buffer, trainer = ReplayBuffer(run, camera), Trainer(run, syllabus, seed)
    picker = syllabus.picker(buffer.keyframes)
    labeller = Labeller(base.second_look, syllabus.rules(), buffer.background())

    def store(batches, last=False):
        with run.transaction():
            for batch in batches:
                buffer.add(batch, int(settings.buffer_megabytes * 1e6))
        if last or not only_last:
            request_round(run, camera, (settings.method or ["specialist"])[0], buffer.keyframes, last)
        while round := next_round(run):
            yield trainer.do(round, lambda share: None)

    for frame in frames:
        picked, between = picker.pick(frame)
        if picked and (batches := labeller.add(Keyframe(frame, base.published.detect(frame), between))):
            yield from store(batches)
    yield from store(labeller.flush(), last=True)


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
