"""What is wrong with a running service, for monitors and the page alike."""

from sightloop.service.messages import State
from sightloop.service.roster import camera_worker
from sightloop.serving.results import NO_MODEL
from sightloop.storage.controls import DISK_IS_FULL, why_not_learning
from sightloop.storage.run import Run


def problems_of(run: Run, state: State | None) -> list[str]:
    """In words. `state` is None if the supervisor doesn't answer."""
    if state is None:
        return ["the supervisor doesn't answer"]
    problems, titles = [], {}
    for camera in run.cameras():
        titles[camera_worker(camera.id)] = f"the process of {camera.name}"
        live = state.cameras.get(camera.id) if state.mode == "watching" else None
        if live and live.link not in ("up", "ended"):
            problems.append(f"{camera.name}: {live.link}")
        elif live and live.link == "up" and live.serving in ("", NO_MODEL):
            problems.append(f"{camera.name}: its frames get no answer")
        if why_not_learning(run, camera) == DISK_IS_FULL:
            problems.append(f"{camera.name}: learning is paused, because {DISK_IS_FULL}")
    for name, worker in state.workers.items():
        if worker.failing:
            problems.append(f"{titles.get(name, name)} keeps failing")
        elif worker.is_down:
            problems.append(f"{titles.get(name, name)} has died, and is being restarted")
    return problems
