"""Holds the base, and any version as slow, for all the live cameras of a machine with no NVIDIA GPU."""

from sightloop.service.answering import answer_live_looks, detector_finder
from sightloop.service.remote_detector import base_for
from sightloop.service.workers.context import Context
from sightloop.storage.run import Run


def look(context: Context) -> None:
    plan = context.plan
    context.let_cameras_go_first()
    compute = plan.devices.compute(plan.threads)
    with Run(plan.folder) as run:
        detector_for = detector_finder(plan, base_for(run, plan, compute), compute)
    answer_live_looks(context, detector_for)
