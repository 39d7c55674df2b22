"""Which weights a round goes on from. Those that the gate has refused or rolled back are never used again."""

from collections.abc import Iterator
from contextlib import suppress

from sightloop.core.types import Checkpoint
from sightloop.core.verdict import Outcome
from sightloop.storage.checkpoints import DamagedCheckpoint
from sightloop.storage.history import History
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Camera, Run
from sightloop.storage.versions import ModelStore

Numbered = tuple[int, Checkpoint]


def serving_version(run: Run, camera: Camera, method: str) -> int:
    """The newest of that method that serves a tier, or 0."""
    methods = ModelStore(run, camera).methods()
    return max((each for each in History(run, camera).serving().versions if methods.get(each) == method), default=0)


def parents(run: Run, camera: Camera, method: str) -> Iterator[Numbered]:
    """The best first: versions that were no worse than what serves and were trained beside it, and then that itself."""
    store, serving = ModelStore(run, camera), serving_version(run, camera, method)
    for round in RoundLog(run, camera).finished(0, also=store.versions()):
        verdict = round.verdict
        is_sound = verdict.outcome is Outcome.UNPROVEN or (verdict.outcome is Outcome.PROMOTED and verdict.overruled)
        if round.method == method and round.number > serving and is_sound:
            with suppress(DamagedCheckpoint):
                checkpoint = store.load(round.number)
                if checkpoint.settings.get("served_then") == serving:
                    yield round.number, checkpoint
    if serving:
        with suppress(DamagedCheckpoint):
            yield serving, store.load(serving)


def siblings(run: Run, camera: Camera, method: str) -> Iterator[Numbered]:
    """The versions of that method that serve the cameras of its site, the newest first."""
    cameras = {serving_version(run, each, method): each for each in run.cameras() if each.site == camera.site}
    for version in sorted(cameras.keys() - {0}, reverse=True):
        with suppress(DamagedCheckpoint):
            yield version, ModelStore(run, cameras[version]).load(version)
