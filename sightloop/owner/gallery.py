"""The tracklets that a camera is learning from, for its owner to look over and correct."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sightloop.core.batch import Example
from sightloop.core.boxes import rescale
from sightloop.core.codec import to_bytes
from sightloop.core.corrections import Rejection, appearance_in
from sightloop.core.errors import InputError
from sightloop.core.pictures import decompress
from sightloop.core.types import Region
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.run import Camera, Run

_MOST_REJECTIONS = 1000


@dataclass(frozen=True, eq=False)
class GalleryItem:
    """As much of a tracklet as one batch holds."""

    batch: int
    track: int
    sightings: Sequence[tuple[Example, Region]]


def gallery_items(run: Run, camera: Camera, before: int | None, count: int) -> list[GalleryItem]:
    """The newest, in whole batches whose ids are below `before`."""
    buffer, shown = ReplayBuffer(run, camera), list[GalleryItem]()
    for entry in reversed(buffer.entries()):
        if entry.objects and entry.id < (before or np.inf) and len(shown) < count:
            tracks = defaultdict(list)
            for example in (example for batch in buffer.read([entry]) for example in batch.examples):
                for region in example.regions:
                    if region.label is not None and region.track:
                        tracks[region.track].append((example, region))
            shown += [GalleryItem(entry.id, track, sightings) for track, sightings in tracks.items()]
    return shown


def reject(run: Run, camera: Camera, batch: int, track: int) -> None:
    """Call within a transaction."""
    matches = [each for each in gallery_items(run, camera, batch + 1, 1) if (each.batch, each.track) == (batch, track)]
    if not matches:
        raise InputError("that tracklet is no longer in the buffer")
    if (
        run.db.execute("SELECT count(*) FROM rejections WHERE camera = ?", (camera.id,)).fetchone()[0]
        >= _MOST_REJECTIONS
    ):
        raise InputError(f"a camera keeps at most {_MOST_REJECTIONS} corrections; mask the area instead")
    example, region = matches[0].sightings[len(matches[0].sightings) // 2]
    box = rescale(np.array(region.box, np.float32), example.size, (1, 1))
    content = to_bytes(Rejection(batch, track, region.class_id, box, appearance_in(decompress(example.jpeg), box)))
    run.db.execute("REPLACE INTO rejections VALUES (?, ?, ?, ?)", (camera.id, batch, track, content))


def unreject(run: Run, camera: Camera, batch: int, track: int) -> None:
    run.db.execute("DELETE FROM rejections WHERE camera = ? AND batch = ? AND track = ?", (camera.id, batch, track))
