"""One round: split the buffer, train a candidate, store it, and let the gate decide."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sightloop.adapter import gate, view
from sightloop.adapter.buffer import Batch, Entry, ReplayBuffer
from sightloop.adapter.methods import Lesson, Method
from sightloop.adapter.rounds import Round, finish_round
from sightloop.models.history import History, Lineup
from sightloop.models.store import DamagedCheckpoint, ModelStore, load_detector
from sightloop.pictures import decompress
from sightloop.run import Run
from sightloop.types import Checkpoint

_MOST_FRAMES = 900
"""In one round, since a method holds them decoded."""
_MOST_TRIAL_KEYFRAMES = 96
_LAST_ROUND_EFFORT = 3
_ENOUGH_OBJECTS = 2 * gate.LEAST_OBJECTS


@dataclass(frozen=True)
class Trainer:
    run: Run
    method: Method
    seed: int = 0
    effort: float = 1
    threads: int = 0

    def do(self, round: Round, progress: Callable[[float], None]) -> str:
        """Returns the verdict. A kill before the end leaves the round to be done again."""
        history, store = History(self.run, round.camera), ModelStore(self.run, round.camera)
        store.discard(round.number)
        serving = history.serving()
        lineup, verdict = self._train_and_judge(round, store, serving, progress)
        with self.run.transaction():
            if lineup != serving:
                history.record(self.run.seconds, lineup, verdict)
            finish_round(self.run, round, verdict)
        promoted = {swap.lineup.version for swap in history.swaps()}
        for version in set(store.versions()[:-1]) - promoted:
            store.discard(version)
        return verdict

    def _train_and_judge(
        self, round: Round, store: ModelStore, serving: Lineup, progress: Callable[[float], None]
    ) -> tuple[Lineup, str]:
        buffer, previous, classes = ReplayBuffer(self.run, round.camera), store.latest(), len(self.run.classes)
        training, trial = split(buffer.entries(), previous.settings["trained_until"] if previous else 0)
        unseen = buffer.read(trial)

        def try_out(checkpoint: Checkpoint) -> gate.Trial:
            detector = load_detector(checkpoint, self.threads)
            return gate.try_out(detector, checkpoint.views, unseen, classes, lambda: progress(1))

        tried = None
        if sum(batch.objects for batch in unseen) >= _ENOUGH_OBJECTS:
            random = np.random.default_rng([self.seed, round.number])
            batches = buffer.read(_some(training, random))
            if len(views := _views(batches)):
                effort = self.effort * (_LAST_ROUND_EFFORT if round.last else 1)
                trained = self.method(Lesson(batches, classes, previous, effort, int(random.integers(2**31))), progress)
                if not all(np.isfinite(weights).all() for weights in trained.weights.values()):
                    return serving, f"v{round.number} refused: its weights are not finite"
                trained = replace(trained, views=views, settings={**trained.settings, "trained_until": training[-1].id})
                store.save(round.number, trained)
                tried = try_out(trained)
        try:
            incumbent = try_out(store.load(serving.version)) if serving.version else None
        except DamagedCheckpoint:
            incumbent = None
        return gate.decide(round.number, tried, serving, incumbent)


def split(entries: list[Entry], trained_until: int) -> tuple[list[Entry], list[Entry]]:
    """Older entries to train on, and for the gate the newest fifth, reaching further back if it has few objects."""
    wanted = min(sum(entry.keyframes for entry in entries) / 5, _MOST_TRIAL_KEYFRAMES)
    trial: list[Entry] = []
    cut, keyframes, objects = len(entries), 0, 0
    while cut > 1 and entries[cut - 1].id > trained_until and (keyframes < wanted or objects < 1.5 * _ENOUGH_OBJECTS):
        cut -= 1
        if keyframes < wanted or entries[cut].objects:
            trial.insert(0, entries[cut])
            keyframes, objects = keyframes + entries[cut].keyframes, objects + entries[cut].objects
    return entries[:cut], trial


def _some(entries: list[Entry], random: np.random.Generator) -> list[Entry]:
    """As many as fit in a round, in their order. Empty ones, however many there are, can't crowd out the rest."""
    shuffled = [entries[position] for position in random.permutation(len(entries))]
    empty = _fitting([entry for entry in shuffled if not entry.objects], _MOST_FRAMES // 4)
    busy = _fitting([entry for entry in shuffled if entry.objects], _MOST_FRAMES - sum(e.frames for e in empty))
    return sorted(empty + busy, key=lambda entry: entry.id)


def _fitting(entries: list[Entry], frames: int) -> list[Entry]:
    return entries[: int((np.cumsum([entry.frames for entry in entries]) <= frames).sum())]


def _views(batches: list[Batch]) -> np.ndarray:
    """The views in which there are enough objects to learn from. An empty night is not one."""
    thumbnails = [(view.thumbnail(decompress(batch.background)), batch.objects) for batch in batches if batch.objects]
    views: list[np.ndarray] = []
    for thumbnail, _ in reversed(thumbnails):
        if not view.is_known(thumbnail, views):
            objects = sum(count for other, count in thumbnails if view.is_known(other, [thumbnail]))
            views += [thumbnail] * (objects >= _ENOUGH_OBJECTS)
    return np.array(views, np.uint8)
