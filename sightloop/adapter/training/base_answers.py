"""What the base as published finds in a sample of the buffer, which tells fine-tuning how wrong it is."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from sightloop.core.batch import Batch, Example
from sightloop.core.pictures import decompress
from sightloop.core.types import Frame
from sightloop.models.bases.base import CheaperLooks
from sightloop.models.detector import detect_all

_SAMPLED, _MOST_SAMPLED = 1 / 3, 32
"""The share of the keyframes that the base is shown, and the number from which that is enough."""
_FEWEST_OBJECTS = 20


def with_base_answers(batches: Sequence[Batch], looks: CheaperLooks, heartbeat: Callable[[], object]) -> list[Batch]:
    """The teacher spares the base's published size where it can, so it may have to see a sample of keyframes now."""
    keyframes = [example for batch in batches for example in batch.examples if example.both_looks is not None]
    seen = [example for example in keyframes if example.base is not None]
    shuffled = [keyframes[position] for position in np.random.default_rng(0).permutation(len(keyframes))]
    sample: list[Example] = []
    for example in shuffled:
        lacks_frames = len(seen) + len(sample) < min(_SAMPLED * len(keyframes), _MOST_SAMPLED)
        lacks_objects = sum(len(each.objects()) for each in seen + sample) < _FEWEST_OBJECTS
        if example.base is None and (lacks_frames or (lacks_objects and example.objects())):
            sample.append(example)
    frames = [Frame(decompress(example.jpeg), example.size) for example in sample]
    answers = dict(zip(sample, detect_all(looks.full, frames, heartbeat, looks.streams), strict=True))
    answered = {example: replace(example, base=found) for example, found in answers.items()}
    filled = []
    for batch in batches:
        filled.append(replace(batch, examples=tuple(answered.get(each, each) for each in batch.examples)))
    return filled
