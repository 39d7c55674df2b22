"""One round: split the buffer, train a candidate, store it, and let the gate decide."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import replace
from dataclasses import dataclass, field

import numpy as np

from sightloop.adapter.gate import decision
from sightloop.adapter.gate.split import TrialEpisodes, split
from sightloop.adapter.gate.trial import LEAST_BOXES, BaseAnswers, make_trial
from sightloop.adapter.gate.tried import TriedVersion
from sightloop.adapter.parents import Numbered, parents, serving_version, siblings
from sightloop.adapter.recipe import Recipe
from sightloop.adapter.rounds import SIBLING_ROUND
from sightloop.adapter.training import Method, NoCandidate, load_method
from sightloop.adapter.training.base_answers import with_base_answers
from sightloop.core.batch import Batch
from sightloop.core.deployment import TierPolicy
from sightloop.core.pictures import decompress
from sightloop.core.types import Checkpoint
from sightloop.core.verdict import Outcome, Verdict
from sightloop.models.bases.base import CheaperLooks
from sightloop.models.trained import load_detector
from sightloop.serving import view
from sightloop.serving.inference import LoadedVersion
from sightloop.storage.buffer import Entry, ReplayBuffer
from sightloop.storage.checkpoints import DamagedCheckpoint
from sightloop.storage.controls import read_controls
from sightloop.storage.history import History
from sightloop.storage.rounds import Round, RoundLog
from sightloop.storage.run import Camera, Run
from sightloop.storage.versions import ModelStore

_MOST_FRAMES = 900
"""In one round, since a method holds them decoded."""
_ENOUGH_OBJECTS = 2 * LEAST_BOXES


@dataclass(frozen=True)
class Trainer:
    run: Run
    recipe: Recipe
    seed: int = 0
    methods: Callable[[str], Method] = load_method
    looks: CheaperLooks | None = None
    """Of the base, if the teacher uses them."""
    _base_answers: dict[Camera, BaseAnswers] = field(default_factory=dict, init=False)

    def do(self, round: Round, progress: Callable[[float], None]) -> Verdict:
        """A kill before the end leaves the round to be done again."""
        history, store = History(self.run, round.camera), ModelStore(self.run, round.camera)
        store.discard(round.number)
        buffer, serving = ReplayBuffer(self.run, round.camera), history.serving()
        parent_number, parent = self._first_usable(parents(self.run, round.camera, round.method))
        rivals = store.load_whole(sorted({*serving.versions, parent_number} - {0}))
        training, episodes = split(buffer.entries(), [*rivals.values(), *store.latest_of_each().values()], buffer.read)

        candidates: dict[int, Checkpoint] = {}
        fallback = Verdict(Outcome.REFUSED, round.number, "its weights are not finite")
        try:
            trained = self._train(round, buffer, training, episodes, parent, progress)
            if all(np.isfinite(weights).all() for weights in trained.weights.values()):
                store.save(round.number, trained)
                candidates = store.load_whole([round.number])
                fallback = Verdict(Outcome.FAILED, round.number, "its file is damaged")
        except NoCandidate as error:
            fallback = Verdict(Outcome.NOT_TRAINED, reason=str(error))

        tried = self._try(round.camera, candidates | rivals, episodes, lambda: progress(1))
        candidate = next((each for each in tried if each.number == round.number), None)
        deployment = decision.decide(candidate, serving, tried, len(self.run.classes))
        verdict = decision.explain(round.number, serving, deployment, tried) or fallback

        with self.run.transaction():
            owner_has_chosen = read_controls(self.run, round.camera).pinned or history.serving() != serving
            if deployment != serving and owner_has_chosen:
                history.hold_back(deployment, verdict)
                verdict, deployment = replace(verdict, overruled=True), serving
            verdict = replace(verdict, damaged_batches=buffer.drop_damaged())
            if deployment != serving:
                history.record(deployment, verdict)
            RoundLog(self.run, round.camera).finish(round, verdict)
            if estimate := decision.estimate(deployment, tried):
                RoundLog(self.run, round.camera).record_estimate(round.number, *estimate)
        store.prune(history.worth_keeping(), self.recipe.settings, also=parent_number)
        return verdict

    def _first_usable(self, versions: Iterable[Numbered]) -> tuple[int, Checkpoint | None]:
        """Going on from a version that can't be loaded would fail every round."""
        for number, checkpoint in versions:
            with suppress(DamagedCheckpoint):
                load_detector(checkpoint, self.recipe.compute)
                return number, checkpoint
        return 0, None

    def _try(
        self,
        camera: Camera,
        versions: dict[int, Checkpoint],
        episodes: list[TrialEpisodes],
        heartbeat: Callable[[], None],
    ) -> list[TriedVersion]:
        """Runs each version that loads on the trial of each view."""
        if not versions:
            return []
        base = self._base_answers.setdefault(camera, BaseAnswers(self.looks))
        base.start_round()
        views = np.concatenate([checkpoint.views for checkpoint in versions.values()])
        known = [each for each in episodes if view.recognise(each.thumbnail, views)]
        trials = [make_trial(each, base, len(self.run.classes), heartbeat) for each in known]
        tried = []
        for number, checkpoint in versions.items():
            with suppress(DamagedCheckpoint):
                detector = load_detector(checkpoint, replace(self.recipe.compute, streams=1))
                loaded = LoadedVersion(TierPolicy(number), checkpoint.method, detector, checkpoint.views)
                tried.append(TriedVersion(loaded, trials, heartbeat))
        return tried

    def _train(
        self,
        round: Round,
        buffer: ReplayBuffer,
        training: list[Entry],
        episodes: list[TrialEpisodes],
        parent: Checkpoint | None,
        progress: Callable[[float], None],
    ) -> Checkpoint:
        if round.method not in (self.recipe.settings.method or [round.method]):
            raise NoCandidate(f"{round.method} is no longer asked for")
        random = np.random.default_rng([self.seed, round.number])
        judgeable = any(sum(batch.keyframe_objects for batch in each.batches) >= LEAST_BOXES for each in episodes)
        batches = buffer.read(sample_entries(training, random)) if judgeable else []
        if round.method == "finetune" and self.looks:  # How far it moves depends on how wrong the base is.
            batches = with_base_answers(batches, self.looks, lambda: progress(0))
        job = self.recipe.training_job(batches, parent, round.is_long, int(random.integers(2**31)))
        # A replay takes no sibling's start, so that it can be repeated.
        if parent is None and round.method == "specialist" and self.recipe.live:
            _, sibling = self._first_usable(siblings(self.run, round.camera, round.method))
            if sibling:
                job = replace(job, previous=sibling, effort=job.effort * (1 if round.is_long else SIBLING_ROUND))
        views = _views(job.batches)
        if not len(views):
            raise NoCandidate("too few objects have been seen")
        trained = self.methods(round.method)(job, progress)
        lineage = {
            "trained_until": training[-1].id,
            "kept_out": [entry.id for each in episodes for entry in each.entries],
            "served_then": serving_version(self.run, round.camera, round.method),
        }
        return replace(trained, views=views, settings=trained.settings | lineage)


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
