"""One round: split the buffer, train a candidate, store it, and let the gate decide."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import replace
from dataclasses import dataclass

import numpy as np

from sightloop.adapter.gate import decision
from sightloop.adapter.gate.trial import LEAST_OBJECTS, TRIAL_OBJECTS, run_trial, with_base_answers
from sightloop.adapter.recipe import Recipe
from sightloop.adapter.rounds import SIBLING_ROUND
from sightloop.adapter.training import Method, NoCandidate, load_method
from sightloop.core.batch import Batch
from sightloop.core.pictures import decompress
from sightloop.core.types import Checkpoint
from sightloop.core.verdict import Outcome, Verdict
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
"""Each may cost a look of the base, and is one less to train on."""
_ENOUGH_OBJECTS = 2 * LEAST_OBJECTS


@dataclass(frozen=True)
class Trainer:
    run: Run
    recipe: Recipe
    seed: int = 0
    methods: Callable[[str], Method] = load_method
    looks: CheaperLooks | None = None
    """Of the base, if the teacher uses them."""

    def do(self, round: Round, progress: Callable[[float], None]) -> Verdict:
        """A kill before the end leaves the round to be done again."""
        history, store = History(self.run, round.camera), ModelStore(self.run, round.camera)
        store.discard(round.number)
        buffer, serving, latest = ReplayBuffer(self.run, round.camera), history.serving(), store.latest_of_each()
        trained_until = max((each.settings["trained_until"] for each in latest.values()), default=0)

        def keyframe_objects(entry: Entry) -> int:
            return sum(batch.keyframe_objects for batch in buffer.read([entry]))

        training, trial = split(buffer.entries(), trained_until, keyframe_objects)
        unseen, candidates = buffer.read(trial), []
        fallback = Verdict(Outcome.REFUSED, round.number, "its weights are not finite")
        try:
            trained = self._train(round, buffer, training, unseen, self._if_usable(latest.get(round.method)), progress)
            if all(np.isfinite(weights).all() for weights in trained.weights.values()):
                store.save(round.number, trained)
                candidates, fallback = [round.number], Verdict(Outcome.FAILED, round.number, "its file is damaged")
        except NoCandidate as error:
            fallback = Verdict(Outcome.NOT_TRAINED, reason=str(error))

        scored = self._score(store, [*candidates, *sorted(serving.versions)], unseen, lambda: progress(1))
        candidate = next((each for each in scored if each.version == round.number), None)
        deployment = decision.decide(candidate, serving, scored)
        verdict = decision.explain(round.number, serving, deployment, scored) or fallback

        with self.run.transaction():
            owner_has_chosen = read_controls(self.run, round.camera).pinned or history.serving() != serving
            if deployment != serving and owner_has_chosen:
                verdict, deployment = replace(verdict, overruled=True), serving
            verdict = replace(verdict, damaged_batches=buffer.drop_damaged())
            if deployment != serving:
                history.record(deployment, verdict)
            RoundLog(self.run, round.camera).finish(round, verdict)
            if estimate := decision.estimate(deployment, scored):
                RoundLog(self.run, round.camera).record_estimate(round.number, *estimate)
        store.prune([swap.deployment for swap in history.swaps()], self.recipe.settings)
        return verdict

    def _sibling_specialist(self, round: Round) -> Checkpoint | None:
        """The newest that has passed on another camera of its site. A replay takes none, so that it can be repeated."""
        if round.method != "specialist" or not self.recipe.live:
            return None
        siblings = [each for each in self.run.cameras() if each.site == round.camera.site]
        cameras = {version: each for each in siblings for version in History(self.run, each).serving().versions}
        for version in sorted(cameras, reverse=True):
            with suppress(DamagedCheckpoint):
                checkpoint = ModelStore(self.run, cameras[version]).load(version)
                if checkpoint.method == round.method:
                    return self._if_usable(checkpoint)
        return None

    def _if_usable(self, checkpoint: Checkpoint | None) -> Checkpoint | None:
        """Going on from a version that can't be loaded would fail every round."""
        try:
            return checkpoint if checkpoint and load_detector(checkpoint, self.recipe.compute) else None
        except DamagedCheckpoint:
            return None

    def _score(
        self, store: ModelStore, versions: list[int], unseen: list[Batch], heartbeat: Callable[[], None]
    ) -> list[decision.ScoredVersion]:
        """Runs each version that is whole on batches that none was trained on."""
        if versions and self.looks:
            unseen = with_base_answers(unseen, self.looks, heartbeat)
        scored, classes = [], len(self.run.classes)
        for version in versions:
            with suppress(DamagedCheckpoint):
                checkpoint = store.load(version)
                detector = load_detector(checkpoint, replace(self.recipe.compute, streams=1))
                trial = run_trial(detector, checkpoint.views, unseen, classes, heartbeat)
                scored.append(
                    decision.ScoredVersion(version, checkpoint.method in CHEAP, checkpoint.views, classes, trial)
                )
        return scored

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
            raise NoCandidate(f"{round.method} is no longer asked for")
        random = np.random.default_rng([self.seed, round.number])
        judgeable = sum(batch.keyframe_objects for batch in unseen) >= LEAST_OBJECTS
        batches = buffer.read(sample_entries(training, random)) if judgeable else []
        if round.method == "finetune" and self.looks:  # How far it moves depends on how wrong the base is.
            batches = with_base_answers(batches, self.looks, lambda: progress(0))
        job = self.recipe.training_job(batches, previous, round.is_long, int(random.integers(2**31)))
        if previous is None and (sibling := self._sibling_specialist(round)):
            job = replace(job, previous=sibling, effort=job.effort * (1 if round.is_long else SIBLING_ROUND))
        views = _views(job.batches)
        if not len(views):
            raise NoCandidate("too few objects have been seen")
        trained = self.methods(round.method)(job, progress)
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
            if objects >= _ENOUGH_OBJECTS:
                views.append(thumbnail)
    return np.array(views, np.uint8)
