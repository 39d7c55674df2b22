"""Which workers a plan needs."""

from sightloop.service.plan import Plan
from sightloop.service.processes import Worker
from sightloop.storage.run import Camera

AUXILIARY_WORKERS = ("scorer", "dashboard", "outputs")
"""These take no part in detecting or learning, and stay while the last scores come in."""
_CONVERTING = 300
"""Those that run large models are silent while one is converted."""


def camera_worker(camera_id: int) -> str:
    """Its name in messages, and its socket's."""
    return f"camera-{camera_id}"


def gpu_worker(gpu: int) -> str:
    """The name of the one that owns the GPU at that position."""
    return f"gpu-{gpu}"


def learner_of(plan: Plan, camera: Camera) -> str:
    """The name of the worker that takes up a live camera's episodes."""
    if plan.settings.teacher:
        return "uplink"
    return gpu_worker(plan.gpu_of(camera)) if plan.devices.gpus else "learner"


def learner_count(plan: Plan) -> int:
    """How many workers say when they have finished."""
    return 1 if plan.settings.teacher or plan.settings.ray else max(len(plan.devices.gpus), 1)


def workers_that_follow(plan: Plan, camera: int) -> list[str]:
    """The names of those that are told when the records of the camera with that id change."""
    if not plan.live:
        return ["scorer"]
    return [camera_worker(camera), "learner", *map(gpu_worker, range(len(plan.devices.gpus))), "scorer"]


def workers_for(plan: Plan) -> list[Worker]:
    workers = [_worker("outputs", "workers.outputs:send", 30)] if plan.live and plan.feeds else []
    if plan.teaches_at:
        workers.append(_worker("downlink", "remote.downlink:receive", 120, plan.teaches_at))
        workers += _gpu_workers(plan) or [_worker("learner", "workers.learner:learn")]
    elif plan.feeds and plan.settings.ray:
        workers.append(_worker("fleet", "remote.fleet:lead"))
    elif plan.feeds:
        workers += _live_workers(plan) if plan.live else _replay_workers(plan)
    return [*workers, scorer(asks_gpu_workers=bool(plan.devices.gpus) and not plan.settings.ray)]


def scorer(asks_gpu_workers: bool) -> Worker:
    return _worker("scorer", "workers.scorer:score", _CONVERTING, asks_gpu_workers)


def _gpu_workers(plan: Plan) -> list[Worker]:
    """Each takes the place of both the base's worker and the learner's."""
    return [_worker(gpu_worker(gpu), "workers.gpu:work", _CONVERTING, gpu) for gpu in range(len(plan.devices.gpus))]


def _live_workers(plan: Plan) -> list[Worker]:
    workers = [_worker(camera_worker(feed.camera.id), "workers.camera:watch", 15, feed) for feed in plan.feeds]
    workers += _gpu_workers(plan)
    if not plan.devices.gpus and not plan.own_base:
        workers.append(_worker("base", "workers.base:look"))
    if plan.scout:
        workers.append(_worker("scout", "workers.scout:look"))
    if plan.settings.teacher:
        workers.append(_worker("uplink", "remote.uplink:send", 120))
    elif not plan.devices.gpus:
        workers.append(_worker("learner", "workers.learner:learn"))
    return workers


def _replay_workers(plan: Plan) -> list[Worker]:
    """The one that reads the recordings is the learner too, and owns the GPU."""
    return [_worker(camera_worker(feed.camera.id), "workers.recordings:read", _CONVERTING, feed) for feed in plan.feeds]


def _worker(name: str, work: str, hang_seconds: float = _CONVERTING, *arguments: object) -> Worker:
    return Worker(name, f"service.{work}", hang_seconds, arguments)
