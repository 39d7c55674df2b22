"""The one process that owns a GPU. It answers the cameras' and the scorer's looks, and learns on another thread."""

import sys
import threading
import time

from sightloop.core.errors import OutOfGpuMemory
from sightloop.models.bases.base import Base
from sightloop.models.compute import Compute
from sightloop.service.answering import answer_look, detector_finder
from sightloop.service.messages import DetectReply, DetectRequest
from sightloop.service.remote_detector import base_for
from sightloop.service.workers.context import Context
from sightloop.service.workers.entry import log_crash
from sightloop.service.workers.learner import learn_with
from sightloop.storage.run import Run

_TEACHER_STREAMS = 16
"""More than an episode's keyframes, so that they are all looked at together."""
_SWITCH_SECONDS = 0.0002
"""How long Python lets learning run while a look waits for the interpreter. Its own 5 ms is longer than a look."""
_MOST_FAILURES = 5
_HEALTHY_SECONDS = 120.0


def work(context: Context, gpu: int) -> None:
    """`gpu` is a position among the plan's."""
    base, compute = serve_looks(context, gpu)
    if not context.plan.settings.teacher:
        _keep_learning(context, base, compute, gpu)


def serve_looks(context: Context, gpu: int) -> tuple[Base, Compute]:
    """Starts to answer on other threads. Returns the base and the hardware, for this process to learn with."""
    import torch

    plan = context.plan
    sys.setswitchinterval(_SWITCH_SECONDS)
    torch.set_num_threads(1)
    compute = plan.devices.compute(streams=_TEACHER_STREAMS, gpu=gpu)
    with Run(plan.folder) as run:
        base = base_for(run, plan, compute)
    detector_for, lacked_memory = detector_finder(plan, base, compute), threading.Event()

    def answer(asked: DetectRequest) -> DetectReply | None:
        try:
            return answer_look(asked, detector_for)
        except OutOfGpuMemory as error:
            if not lacked_memory.is_set():
                context.complain(f"{error}, so some frames get no answer from it; try --device cpu")
            lacked_memory.set()
            return None

    def answer_all() -> None:
        # A camera has at most three looks under way: a frame's, a specialist's, and one that loads a new version.
        context.gpu_inbox(gpu).answer_concurrently(answer, threads=3 * len(plan.feeds) + 2)

    threading.Thread(target=answer_all, daemon=True).start()
    return base, compute


def _keep_learning(context: Context, base: Base, compute: Compute, gpu: int) -> None:
    """Restarting the process would cost detections, so a learner that fails is started again in place."""
    inbox, failures = context.learner_inbox(), 0
    while True:
        started = time.monotonic()
        try:
            return learn_with(context, inbox, base, compute, gpu)
        except Exception as error:
            failures = 1 if time.monotonic() - started > _HEALTHY_SECONDS else failures + 1
            if failures >= _MOST_FAILURES:
                raise
            log_crash(context, error)
            context.complain(f"the learner on {compute.device} failed ({error}); restarting it")
        time.sleep(failures)
