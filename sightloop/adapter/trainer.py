"""One round: split the buffer, train a candidate, store it, and let the gate decide."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sightloop.adapter import gate
from sightloop.adapter.buffer import Entry, ReplayBuffer
from sightloop.adapter.methods import Lesson, Method
from sightloop.adapter.rounds import Round, finish_round
from sightloop.models.history import History, Lineup
from sightloop.models.store import DamagedCheckpoint, ModelStore, load_detector
from sightloop.run import Run

_MOST_FRAMES = 900
"""In one round, since a method holds them decoded."""
_MOST_TRIAL_KEYFRAMES = 96
_LAST_ROUND_EFFORT = 3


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
        if min(sum(entry.objects for entry in part) for part in (training, trial)) < 2 * gate.LEAST_OBJECTS:
            return serving, "not trained: too few objects have been seen"

        random = np.random.default_rng([self.seed, round.number])
        effort = self.effort * (_LAST_ROUND_EFFORT if round.last else 1)
        lesson = Lesson(buffer.read(_some(training, random)), classes, previous, effort, int(random.integers(2**31)))
        unseen = buffer.read(trial)
        if not any(example.objects() for batch in lesson.batches for example in batch.examples):
            return serving, "not trained: the buffer's examples are damaged"
        candidate = self.method(lesson, progress)
        if not all(np.isfinite(weights).all() for weights in candidate.weights.values()):
            return serving, f"v{round.number} refused: its weights are not finite"
        candidate = replace(candidate, settings={**candidate.settings, "trained_until": training[-1].id})
        store.save(round.number, candidate)

        tried = gate.try_out(load_detector(candidate, self.threads), unseen, classes)
        try:
            incumbent = load_detector(store.load(serving.version), self.threads) if serving.version else None
        except DamagedCheckpoint:
            incumbent = None
        return gate.decide(
            round.number, tried, serving, gate.try_out(incumbent, unseen, classes) if incumbent else None
        )


def split(entries: list[Entry], trained_until: int) -> tuple[list[Entry], list[Entry]]:
    """Older entries to train on, and for the gate the newest fifth, reaching further back if it has few objects."""
    wanted = min(sum(entry.keyframes for entry in entries) / 5, _MOST_TRIAL_KEYFRAMES)
    cut, keyframes, objects = len(entries), 0, 0
    while cut > 1 and entries[cut - 1].id > trained_until and (keyframes < wanted or objects < 3 * gate.LEAST_OBJECTS):
        cut -= 1
        keyframes, objects = keyframes + entries[cut].keyframes, objects + entries[cut].objects
    return entries[:cut], entries[cut:]


def _some(entries: list[Entry], random: np.random.Generator) -> list[Entry]:
    """As many as fit in a round, in their order, favouring those with objects."""
    luck = random.random(len(entries)) * [1 if entry.objects else 4 for entry in entries]
    order = np.argsort(luck)
    fitting = np.cumsum([entries[position].frames for position in order]) <= _MOST_FRAMES
    return [entries[position] for position in sorted(order[fitting])]
