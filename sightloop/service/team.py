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
    learner = _worker("learner", "workers.learner:learn")
    if plan.teaches_at:
        workers += [_worker("downlink", "remote.downlink:receive", 120, plan.teaches_at), learner]
    elif plan.feeds and plan.settings.ray:
        workers.append(_worker("fleet", "remote.fleet:lead"))
    elif plan.feeds:
        workers += _live_workers(plan, learner) if plan.live else _replay_workers(plan)
    return [*workers, _worker("scorer", "workers.scorer:score")]


def _live_workers(plan: Plan, learner: Worker) -> list[Worker]:
    workers = [_worker(camera_worker(feed.camera), "workers.camera:watch", 15, feed) for feed in plan.feeds]
    if not plan.own_base:
        workers.append(_worker("base", "workers.base:look"))
    return [*workers, _worker("uplink", "remote.uplink:send", 120) if plan.settings.teacher else learner]


def _replay_workers(plan: Plan) -> list[Worker]:
    """The one that reads the recordings is the learner too."""
    return [_worker(camera_worker(feed.camera), "workers.recordings:read", _CONVERTING, feed) for feed in plan.feeds]


def _worker(name: str, work: str, patience: float = _CONVERTING, *arguments: object) -> Worker:
    return Worker(name, f"service.{work}", patience, arguments)
