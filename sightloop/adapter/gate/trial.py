"""The frames on which versions are tried in one view, with their labels and the base's answers."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sightloop.adapter.gate.measure import Labels, Measure, Scorer
from sightloop.adapter.gate.objects import number_objects
from sightloop.adapter.gate.split import TRIAL_BOXES, TrialEpisodes
from sightloop.core.batch import Example
from sightloop.core.boxes import as_boxes
from sightloop.core.pictures import decompress
from sightloop.core.types import Detections, Frame
from sightloop.models.bases.base import CheaperLooks
from sightloop.models.bases.transforms import Mirrored
from sightloop.models.detector import detect_all

LEAST_BOXES = 15
"""Of a class, that a view must hold before AP is measured there."""


class BaseAnswers:
    """The base as the gate sees it, for one camera. It keeps its answers for as long as their frames stay on trial.

    The labels are made of the base's own boxes, which flatters it. A costly base is therefore shown each frame afresh,
    mirrored, which is as good a look and gave nothing to the labels.
    """

    def __init__(self, looks: CheaperLooks | None) -> None:
        self._looks = looks
        self._used: dict[bytes, Detections] = {}
        self._kept: dict[bytes, Detections] = {}

    def start_round(self) -> None:
        self._kept, self._used = self._used, {}

    def on(self, examples: Sequence[Example], heartbeat: Callable[[], object]) -> list[tuple[Detections, Detections]]:
        """For each keyframe: what the base finds by itself, and what a version is fused with."""
        if self._looks is None:
            return [(each.base or Detections.of(), each.both_looks or Detections.of()) for each in examples]
        keys = [hashlib.sha256(example.jpeg).digest() for example in examples]
        new = {key: example for key, example in zip(keys, examples, strict=True) if key not in self._kept}
        frames = [frame_of(example) for example in new.values()]
        answers = detect_all(Mirrored(self._looks.full), frames, heartbeat, self._looks.streams)
        self._kept.update(zip(new, answers, strict=True))
        self._used.update({key: self._kept[key] for key in keys})
        return [(self._kept[key], self._kept[key]) for key in keys]

    @property
    def is_costly(self) -> bool:
        return self._looks is not None


@dataclass(frozen=True, eq=False)
class TrialFrame:
    example: Example
    background: bytes
    generic: Detections
    """The base's side of a fusion."""


@dataclass(frozen=True, eq=False)
class Trial:
    thumbnail: np.ndarray
    frames: list[TrialFrame]
    scorers: list[Scorer]
    """For each class."""
    base: list[Measure]
    """For each class."""

    def has_evidence(self, class_id: int) -> bool:
        return self.scorers[class_id].boxes >= LEAST_BOXES


def make_trial(episodes: TrialEpisodes, base: BaseAnswers, classes: int, heartbeat: Callable[[], object]) -> Trial:
    before = [episodes.trained_before] if episodes.trained_before else []
    numbered = number_objects([*before, *episodes.batches])
    trained_on = {number for batch in numbered[: len(before)] for numbers in batch for number in numbers}
    keyframes = [
        (example, batch.background, np.array(numbers, np.int64))
        for batch, own_numbers in zip(episodes.batches, numbered[len(before) :], strict=True)
        for example, numbers in zip(batch.examples, own_numbers, strict=True)
        if example.both_looks is not None
    ]
    # Neighbouring keyframes say much the same, so half will do unless that leaves too few boxes.
    if base.is_costly and sum(len(numbers) for *_, numbers in keyframes) >= 3 * TRIAL_BOXES:
        keyframes = keyframes[1::2]
    answers = base.on([example for example, *_ in keyframes], heartbeat)

    scorers, measures = [], []
    for class_id in range(classes):
        labels = [_labels(example, numbers, class_id) for example, _, numbers in keyframes]
        scorers.append(Scorer(labels, trained_on))
        measures.append(scorers[-1].measure([alone[alone.classes == class_id] for alone, _ in answers]))
    pairs = zip(keyframes, answers, strict=True)
    frames = [TrialFrame(example, background, generic) for (example, background, _), (_, generic) in pairs]
    return Trial(episodes.thumbnail, frames, scorers, measures)


def frame_of(example: Example) -> Frame:
    return Frame(decompress(example.jpeg), example.size)


def _labels(example: Example, numbers: np.ndarray, class_id: int) -> Labels:
    objects = example.objects()
    is_of_class = np.array([region.class_id == class_id for region in objects], bool)
    boxes = as_boxes(region.box for region in objects)[is_of_class]
    ignored = as_boxes(each.box for each in example.regions if each.label is None and each.class_id == class_id)
    return Labels(example.size, boxes, numbers[is_of_class], ignored)
