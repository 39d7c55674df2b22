"""Which workers a plan needs."""

from sightloop.run import Camera
from sightloop.service.plan import Plan
from sightloop.service.processes import Worker

ONLOOKERS = ("scorer", "dashboard", "outputs")
"""These take no part in detecting or learning, and stay while the last scores come in."""
_CONVERTING = 300
"""Those that run large models are silent while one is converted."""


def camera_worker(camera: Camera) -> str:
    """Its name in messages, and its socket's."""
    return f"camera-{camera.id}"


def team_for(plan: Plan) -> list[Worker]:
    workers = [_worker("outputs", "workers.outputs:send", 30)] * plan.has_outputs
    learners = [_worker("labeller", "workers.labeller:label"), _worker("trainer", "workers.trainer:train")]
    if plan.teaches_at:
        workers += [_worker("downlink", "remote.downlink:receive", 120, plan.teaches_at), *learners]
    elif plan.feeds and plan.settings.ray:
        workers.append(_worker("fleet", "remote.fleet:lead"))
    elif plan.feeds:
        work, patience = ("workers.camera:watch", 15) if plan.live else ("workers.recordings:read", _CONVERTING)
        workers += [_worker(camera_worker(feed.camera), work, patience, feed) for feed in plan.feeds]
        workers += [_worker("base", "workers.base:look")] * (plan.live and not plan.own_base)
        workers += [_worker("uplink", "remote.uplink:send", 120)] if plan.settings.teacher else learners
    return [*workers, _worker("scorer", "workers.scorer:score")]


def _worker(name: str, work: str, patience: float = _CONVERTING, *arguments: object) -> Worker:
    return Worker(name, f"service.{work}", patience, arguments)
