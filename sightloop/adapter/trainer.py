"""One round: split the buffer, train a candidate, store it, and let the gate decide."""

import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sightloop.adapter.gate import decision
from sightloop.adapter.gate.trial import LEAST_OBJECTS, TRIAL_OBJECTS, run_trial, with_base_answers
from sightloop.adapter.recipe import Recipe
from sightloop.adapter.training import Method, NoCandidate, load_method
from sightloop.core.batch import Batch
from sightloop.core.pictures import decompress
from sightloop.core.types import Checkpoint
from sightloop.models.bases.base import CheaperLooks
from sightloop.models.trained import CHEAP, load_detector
from sightloop.serving import view
from sightloop.storage.buffer import Entry, ReplayBuffer
from sightloop.storage.checkpoints import DamagedCheckpoint
from sightloop.storage.controls import read_controls
from sightloop.storage.history import History
from sightloop.storage.rounds import Round, RoundLog
from sightloop.storage.run import Run
from sightloop.storage.versions import ModelStore

_MOST_FRAMES = 900
"""In one round, since a method holds them decoded."""
_MOST_TRIAL_KEYFRAMES = 96
_ENOUGH_OBJECTS = 2 * LEAST_OBJECTS


@dataclass(frozen=True)
class Trainer:
    run: Run
    recipe: Recipe
    seed: int = 0
    methods: Callable[[str], Method] = load_method
    looks: CheaperLooks | None = None
    """Of the base, if the teacher uses them."""

    def do(self, round: Round, progress: Callable[[float], None]) -> str:
        """Returns the verdict. A kill before the end leaves the round to be done again."""
        history, store = History(self.run, round.camera), ModelStore(self.run, round.camera)
        store.discard(round.number)
        buffer, serving, latest = ReplayBuffer(self.run, round.camera), history.serving(), store.latest_of_each()
        trained_until = max((each.settings["trained_until"] for each in latest.values()), default=0)

        def keyframe_objects(entry: Entry) -> int:
            return sum(batch.keyframe_objects for batch in buffer.read([entry]))

        training, trial = split(buffer.entries(), trained_until, keyframe_objects)
        unseen = buffer.read(trial)

        @functools.cache
        def trial_batches() -> list[Batch]:
            return with_base_answers(unseen, self.looks, lambda: progress(1)) if self.looks else unseen

        def contend(version: int) -> decision.TestedVersion:
            checkpoint, classes = store.load(version), len(self.run.classes)
            detector = load_detector(checkpoint, replace(self.recipe.compute, streams=1))
            tried = run_trial(detector, checkpoint.views, trial_batches(), classes, lambda: progress(1))
            return decision.TestedVersion(version, checkpoint.method in CHEAP, checkpoint.views, classes, tried)

        candidate, excuse, incumbents = None, "", []
        try:
            store.save(round.number, self._train(round, buffer, training, unseen, latest.get(round.method), progress))
            candidate = contend(round.number)
        except NoCandidate as error:
            excuse = str(error)
        for version in sorted(serving.versions):
            with suppress(DamagedCheckpoint):
                incumbents.append(contend(version))
        deployment = decision.decide(candidate, serving, incumbents)
        tested_versions = [*filter(None, [candidate]), *incumbents]
        verdict = decision.explain(round.number, serving, deployment, tested_versions) or excuse

        with self.run.transaction():
            if deployment != serving and (read_controls(self.run, round.camera).pinned or history.serving() != serving):
                verdict, deployment = f"your choice stands. The gate would have had: {verdict}", serving
            if damaged := buffer.drop_damaged():
                verdict += f". Damaged batches dropped from the buffer: {damaged}"
            if deployment != serving:
                history.record(self.run.seconds, deployment, verdict)
            RoundLog(self.run, round.camera).finish(round, verdict)
            if estimate := decision.estimate(deployment, tested_versions):
                RoundLog(self.run, round.camera).record_estimate(round.number, *estimate)
        store.prune([swap.deployment for swap in history.swaps()], self.recipe.settings)
        return verdict

    def _train(
        self,
        round: Round,
        buffer: ReplayBuffer,
        training: list[Entry],
        unseen: list[Batch],
        previous: Checkpoint | None,
        progress: Callable[[float], None],
    ) -> Checkpoint:
        if round.method not in (self.recipe.settings.method or [round.method]):
            raise NoCandidate(f"not trained: {round.method} is no longer asked for")
        random = np.random.default_rng([self.seed, round.number])
        judgeable = sum(batch.keyframe_objects for batch in unseen) >= LEAST_OBJECTS
        batches = buffer.read(sample_entries(training, random)) if judgeable else []
        if round.method == "finetune" and self.looks:  # How far it moves depends on how wrong the base is.
            batches = with_base_answers(batches, self.looks, lambda: progress(0))
        job = self.recipe.training_job(batches, previous, round.last, int(random.integers(2**31)))
        if not len(views := _views(job.batches)):
            raise NoCandidate("not trained: too few objects have been seen")
        trained = self.methods(round.method)(job, progress)
        if not all(np.isfinite(weights).all() for weights in trained.weights.values()):
            raise NoCandidate(f"v{round.number} refused: its weights are not finite")
        return replace(trained, views=views, settings={**trained.settings, "trained_until": training[-1].id})


def split(
    entries: list[Entry], trained_until: int, keyframe_objects: Callable[[Entry], int]
) -> tuple[list[Entry], list[Entry]]:
    """Older entries to train on, and for the gate the newest fifth, reaching further back if it has few objects."""
    wanted = min(sum(entry.keyframes for entry in entries) / 5, _MOST_TRIAL_KEYFRAMES)
    trial: list[Entry] = []
    cut, keyframes, objects = len(entries), 0, 0
    while cut > 1 and entries[cut - 1].id > trained_until and (keyframes < wanted or objects < TRIAL_OBJECTS):
        cut -= 1
        if keyframes < wanted or entries[cut].objects:
            trial.insert(0, entries[cut])
            keyframes += entries[cut].keyframes
            objects += keyframe_objects(entries[cut]) if entries[cut].objects else 0
    return entries[:cut], trial


def sample_entries(entries: list[Entry], random: np.random.Generator) -> list[Entry]:
    """As many as fit in a round, in their order. Empty ones, however many there are, can't crowd out the rest."""
    shuffled = [entries[position] for position in random.permutation(len(entries))]
    empty = _fitting([entry for entry in shuffled if not entry.objects], _MOST_FRAMES // 4)
    busy = _fitting([entry for entry in shuffled if entry.objects], _MOST_FRAMES - sum(e.frames for e in empty))
    return sorted(empty + busy, key=lambda entry: entry.id)


def _fitting(entries: list[Entry], frames: int) -> list[Entry]:
    return entries[: int((np.cumsum([entry.frames for entry in entries]) <= frames).sum())]


def _views(batches: Sequence[Batch]) -> np.ndarray:
    """The views in which there are enough objects to learn from. An empty night is not one."""
    thumbnails = [(view.thumbnail(decompress(batch.background)), batch.objects) for batch in batches if batch.objects]
    views: list[np.ndarray] = []
    for thumbnail, _ in reversed(thumbnails):
        if view.find_view(thumbnail, views) is None:
            objects = sum(count for other, count in thumbnails if view.find_view(other, [thumbnail]) is not None)
            views += [thumbnail] * (objects >= _ENOUGH_OBJECTS)
    return np.array(views, np.uint8)
