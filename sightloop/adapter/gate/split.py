"""Choosing the episodes that are kept out of training, so that each view always has some to be tried on."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from sightloop.adapter.gate.objects import count_objects
from sightloop.core.batch import Batch
from sightloop.core.pictures import decompress
from sightloop.core.types import Checkpoint
from sightloop.serving import view
from sightloop.storage.buffer import Entry

TRIAL_BOXES = 20
"""Of each class in each view, that a trial aims for."""
_TRIAL_OBJECTS = 10
"""A few objects, however many boxes they give, may all be easy or all be hard."""
_MOST_KEYFRAMES = 72
"""In each view. Each may cost a look of the base, and is one less to train on."""
_MOST_VIEWS = 6


@dataclass
class TrialEpisodes:
    """One view's, oldest first."""

    thumbnail: np.ndarray
    entries: list[Entry] = field(default_factory=list)
    batches: list[Batch] = field(default_factory=list)
    trained_before: Batch | None = None
    """The episode before the first, whose objects may go on into it."""

    def wants(self, batch: Batch, keyframes: float, is_on_trial: bool) -> bool:
        """Until it has that many keyframes, and after that only for a class that it is short of.

        An episode that `is_on_trial` already also stays while the newer ones show few objects, up to twice as many.
        """
        held = sum(entry.keyframes for entry in self.entries)
        boxes = sum(map(_boxes_by_class, self.batches), Counter[int]())
        if held < keyframes or any(boxes[class_id] < TRIAL_BOXES for class_id in _boxes_by_class(batch)):
            return True
        return is_on_trial and held < 2 * keyframes and count_objects(self.batches) < _TRIAL_OBJECTS


def split(
    entries: Sequence[Entry], versions: Iterable[Checkpoint], read: Callable[[list[Entry]], list[Batch]]
) -> tuple[list[Entry], list[TrialEpisodes]]:
    """The entries to train on, and for each view the newest that none of these versions was trained on.

    A view's trial episodes are let go only when newer ones of that view take their place.
    """
    trained = [(each.settings["trained_until"], each.settings.get("kept_out", ())) for each in versions]
    on_trial = {id for _, kept_out in trained for id in kept_out}
    keyframes = min(sum(entry.keyframes for entry in entries) / 5, _MOST_KEYFRAMES)
    trials: list[TrialEpisodes] = []
    for entry in reversed(entries[1:]):
        if any(entry.id <= until and entry.id not in kept_out for until, kept_out in trained):
            continue
        # Most of a quiet camera's episodes are empty, and only the latest of those are worth reading.
        if not entry.objects and entries[-1].position - entry.position >= keyframes:
            continue
        for batch in read([entry]):
            trial = _trial_of(view.thumbnail(decompress(batch.background)), trials)
            if trial and trial.wants(batch, keyframes, entry.id in on_trial):
                trial.entries.insert(0, entry)
                trial.batches.insert(0, batch)
    for trial in trials:
        trial.trained_before = next(iter(read([entries[entries.index(trial.entries[0]) - 1]])), None)
    kept_out = {entry for trial in trials for entry in trial.entries}
    return [entry for entry in entries if entry not in kept_out], trials


def _trial_of(thumbnail: np.ndarray, trials: list[TrialEpisodes]) -> TrialEpisodes | None:
    """Adds one for a new view, if there is room."""
    position = view.find_view(thumbnail, [trial.thumbnail for trial in trials])
    if position is None and len(trials) < _MOST_VIEWS:
        position = len(trials)
        trials.append(TrialEpisodes(thumbnail))
    return None if position is None else trials[position]


def _boxes_by_class(batch: Batch) -> Counter[int]:
    keyframes = (example for example in batch.examples if example.both_looks is not None)
    return Counter(region.class_id for example in keyframes for region in example.objects())
