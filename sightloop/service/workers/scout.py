"""Holds the scout for all the live cameras. It is fetched here, so that nothing else waits for that."""

from sightloop.core.errors import SightloopError
from sightloop.models.compute import Compute
from sightloop.models.scout import load_scout
from sightloop.service.answering import answer_live_looks
from sightloop.service.workers.context import Context
from sightloop.storage.run import Run


def look(context: Context) -> None:
    plan = context.plan
    context.let_cameras_go_first()
    with Run(plan.folder) as run:
        classes = run.classes
    try:
        small, large = load_scout(plan.scout, classes, Compute(threads=plan.threads, intel_gpu=plan.devices.intel_gpu))
        context.scout_marker.touch()
        answer_live_looks(context, lambda look: small if look == "glance" else large)
    except SightloopError as error:
        context.scout_marker.unlink(missing_ok=True)
        context.complain(f"going on without a scout: {error}")
