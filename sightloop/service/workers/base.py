"""Holds the base, and any version as slow, for all the live cameras of a machine with no NVIDIA GPU."""

from sightloop.service.messages import DetectRequest
from sightloop.service.remote_detector import answer_next_look, base_for, detector_finder
from sightloop.service.workers.context import Context
from sightloop.storage.run import Run


def look(context: Context) -> None:
    plan = context.plan
    context.let_cameras_go_first()
    compute = plan.devices.compute(plan.threads)
    with Run(plan.folder) as run:
        detector_for = detector_finder(plan, base_for(run, plan, compute), compute)
    inbox = context.inbox(DetectRequest, depth=2)
    while True:
        context.heartbeat()
        answer_next_look(inbox, detector_for)
