"""The tracklets that a camera is learning from, for its owner to look over and correct."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sightloop.core.batch import Batch, Example
from sightloop.core.boxes import rescale
from sightloop.core.corrections import Rejection, appearance_in
from sightloop.core.errors import InputError
from sightloop.core.pictures import decompress
from sightloop.core.types import Region
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.run import Camera, Run


@dataclass(frozen=True, eq=False)
class GalleryItem:
    """As much of a tracklet as one batch holds."""

    batch: int
    track: int
    sightings: Sequence[tuple[Example, Region]]


def gallery_items(run: Run, camera: Camera, before: int | None, count: int) -> list[GalleryItem]:
    """The newest, in whole batches whose ids are below `before`."""
    buffer, items = ReplayBuffer(run, camera), list[GalleryItem]()
    entries = [entry for entry in buffer.entries() if entry.objects and entry.id < (before or np.inf)]
    while entries and len(items) < count:
        entry = entries.pop()
        for batch in buffer.read([entry]):
            items += _items_of(entry.id, batch)
    return items


def _items_of(id: int, batch: Batch) -> list[GalleryItem]:
    tracks = defaultdict(list)
    for example in batch.examples:
        for region in example.regions:
            if region.label is not None and region.track:
                tracks[region.track].append((example, region))
    return [GalleryItem(id, track, sightings) for track, sightings in tracks.items()]


def rejection_of(run: Run, camera: Camera, batch: int, track: int) -> Rejection:
    """Where a tracklet is and what it looks like, half way through its life."""
    for item in gallery_items(run, camera, batch + 1, 1):
        if (item.batch, item.track) == (batch, track):
            example, region = item.sightings[len(item.sightings) // 2]
            box = rescale(np.array(region.box, np.float32), example.size, (1, 1))
            return Rejection(batch, track, region.class_id, box, appearance_in(decompress(example.jpeg), box))
    raise InputError("that tracklet is no longer in the buffer")
