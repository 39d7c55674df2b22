"""Telling which of a trial's boxes show one and the same object, since a hundred boxes of one are one observation."""

from collections.abc import Sequence

import numpy as np

from sightloop.core.batch import Batch
from sightloop.core.boxes import as_boxes, iou
from sightloop.core.types import Region

_SAME_OBJECT = 0.3
_LONGEST_ABSENCE = 6
"""Frames for which an object's place is remembered."""


def number_objects(batches: Sequence[Batch]) -> list[list[list[int]]]:
    """For each batch, example and object in it, a number from 0, in order of their first appearing.

    A tracklet that starts where another has just ended keeps its number, also from one episode to the next.
    """
    numbers: dict[tuple[int, int], int] = {}
    last_seen: dict[int, tuple[int, Region]] = {}
    numbered, frame = [], 0
    for position, batch in enumerate(batches):
        numbered.append(list[list[int]]())
        for example in batch.examples:
            frame += 1
            keys = [(position, region.track or -at) for at, region in enumerate(example.objects(), 1)]
            for key, region in zip(keys, example.objects(), strict=True):
                if key not in numbers:
                    present = {numbers.get(each) for each in keys}
                    recent = {n: old for n, (at, old) in last_seen.items() if frame - at <= _LONGEST_ABSENCE}
                    ended = {number: old for number, old in recent.items() if number not in present}
                    numbers[key] = _continued(region, ended, default=len(last_seen))
                last_seen[numbers[key]] = frame, region
            numbered[-1].append([numbers[key] for key in keys])
    return numbered


def count_objects(batches: Sequence[Batch]) -> int:
    return len({number for batch in number_objects(batches) for numbers in batch for number in numbers})


def _continued(region: Region, ended: dict[int, Region], default: int) -> int:
    """The number of the object that was last seen in its place."""
    alike = {number: old.box for number, old in ended.items() if old.class_id == region.class_id}
    overlaps = iou(as_boxes([region.box]), as_boxes(alike.values()))[0]
    return list(alike)[int(np.argmax(overlaps))] if overlaps.max(initial=0) > _SAME_OBJECT else default
