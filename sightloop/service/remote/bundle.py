"""What serves a camera, packed to go from one run to another that shares no disk with it."""

import hashlib
import tempfile
from copy import replace
from pathlib import Path

from msgspec import Struct

from sightloop.config import Settings
from sightloop.core.deployment import Deployment
from sightloop.core.types import Checkpoint
from sightloop.core.verdict import Verdict
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.checkpoints import DamagedCheckpoint, read_checkpoint
from sightloop.storage.controls import read_controls
from sightloop.storage.history import History
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Camera, Run
from sightloop.storage.versions import ModelStore


class ModelBundle(Struct):
    swap: int
    """The sender's entry in its history."""
    deployment: Deployment
    verdict: Verdict
    versions: dict[int, tuple[bytes, str]]
    """Each file, with its SHA-256."""
    background: bytes | None
    estimate: tuple[float, float] | None


def pack(run: Run, camera: Camera, known: int) -> ModelBundle | None:
    """None if the receiver has the latest swap, or if a version of it is missing here."""
    history, store = History(run, camera), ModelStore(run, camera)
    if history.latest_change() in (0, known):
        return None
    swap = history.swaps(most=1)[-1]
    try:
        files = {version: store.path(version).read_bytes() for version in swap.deployment.versions}
    except FileNotFoundError:
        return None
    versions = {version: (content, hashlib.sha256(content).hexdigest()) for version, content in files.items()}
    estimate = RoundLog(run, camera).estimate(swap.deployment.version)
    return ModelBundle(
        swap.id, swap.deployment, swap.verdict, versions, ReplayBuffer(run, camera).background(), estimate
    )


def unpack(run: Run, camera: Camera, bundle: ModelBundle, settings: Settings, obey_pin: bool = True) -> None:
    """Versions keep their numbers where those are free. Call within a transaction."""
    store, history, log = ModelStore(run, camera), History(run, camera), RoundLog(run, camera)
    numbers, new_rounds = {0: 0}, []
    for version, (content, checksum) in sorted(bundle.versions.items()):
        if hashlib.sha256(content).hexdigest() != checksum:
            raise DamagedCheckpoint(f"v{version} of {camera.name} was damaged on its way")
        with tempfile.NamedTemporaryFile(prefix="sightloop-") as file:
            Path(file.name).write_bytes(content)
            checkpoint, number = read_checkpoint(Path(file.name)), store.find(Path(file.name))
        if not number:
            number = log.add_imported(version, checkpoint.method, bundle.verdict)
            new_rounds.append(number)
            store.save(number, _adopted(checkpoint, run))
        numbers[version] = number

    best, fast = bundle.deployment.best, bundle.deployment.fast
    deployment = Deployment(replace(best, version=numbers[best.version]), replace(fast, version=numbers[fast.version]))
    verdict = _renumbered(bundle.verdict, numbers)
    for number in new_rounds:
        log.amend(number, verdict)
    if bundle.background:
        ReplayBuffer(run, camera).set_background(bundle.background)
    if bundle.estimate and deployment.version:
        log.record_estimate(deployment.version, *bundle.estimate)
    is_pinned = obey_pin and read_controls(run, camera).pinned
    if deployment != history.serving():
        (history.hold_back if is_pinned else history.record)(deployment, verdict)
    store.prune(history.worth_keeping(), settings)


def _adopted(checkpoint: Checkpoint, run: Run) -> Checkpoint:
    """It has seen nothing of this run's buffer, and a fine-tuned one must find its base where this machine has it."""
    settings = {**checkpoint.settings, "trained_until": 0, "kept_out": []}
    if checkpoint.method == "finetune":
        settings["base"] = run.base
    return replace(checkpoint, settings=settings)


def _renumbered(verdict: Verdict, numbers: dict[int, int]) -> Verdict:
    trials = tuple(replace(trial, version=numbers.get(trial.version, trial.version)) for trial in verdict.trials)
    return replace(verdict, version=numbers.get(verdict.version, verdict.version), trials=trials)
