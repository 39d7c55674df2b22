"""A camera's own held-out clips: their frames, suggested labels, and those that its owner has confirmed."""

import itertools
import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sightloop.core.coco import FROM_DASHBOARD, coco_json, read_coco
from sightloop.core.codec import from_bytes, to_bytes
from sightloop.core.files import write_atomically
from sightloop.core.pictures import decompress, size_of
from sightloop.core.types import Detections, Region, Size
from sightloop.storage.run import Camera, Run

_writing = threading.Lock()


@dataclass(frozen=True)
class Clip:
    id: int
    seconds: float
    frames: int | None
    """None until it has been recorded."""
    folder: Path

    @property
    def video(self) -> Path:
        return self.folder / "clip.mjpg"

    @property
    def labels(self) -> Path:
        """In COCO format. It lists the confirmed frames only."""
        return self.folder / "labels.json"

    def jpeg(self, index: int) -> bytes:
        start, end = json.loads((self.folder / "offsets.json").read_bytes())[index : index + 2]
        with self.video.open("rb") as file:
            file.seek(start)
            return file.read(end - start)

    def size(self) -> Size:
        return size_of(decompress(self.jpeg(0)))

    def background(self) -> np.ndarray:
        return decompress((self.folder / "background.jpg").read_bytes())

    def suggested(self, index: int) -> Detections | None:
        path = self.folder / f"{index}.suggested"
        return from_bytes(path.read_bytes(), Detections) if path.exists() else None

    def suggest(self, index: int, found: Detections) -> None:
        write_atomically(self.folder / f"{index}.suggested", to_bytes(found))

    def confirmed(self, classes: Sequence[str]) -> dict[int, list[Region]]:
        listed = read_coco(self.labels, classes, may_be_empty=True) if self.labels.exists() else []
        return {int(image.id): regions for image, regions in listed}

    def confirm(self, classes: Sequence[str], index: int, regions: list[Region] | None) -> None:
        """None takes a frame's confirmation back."""
        with _writing:
            frames, size = self.confirmed(classes) | {index: regions}, self.size()
            images = [(at, f"{at:06d}.jpg", size, each) for at, each in sorted(frames.items()) if each is not None]
            write_atomically(self.labels, coco_json(FROM_DASHBOARD, images, classes))


def clips(run: Run, camera: Camera) -> list[Clip]:
    """Newest first."""
    rows = run.db.execute("SELECT id, seconds, frames FROM clips WHERE camera = ? ORDER BY id DESC", (camera.id,))
    return [Clip(id, seconds, frames, run.folder_of("clips", camera) / str(id)) for id, seconds, frames in rows]


def waiting_clip(run: Run, camera: Camera) -> Clip | None:
    return next((clip for clip in clips(run, camera) if clip.frames is None), None)


def labelled_clip(run: Run, camera: Camera) -> Clip | None:
    """The newest on which an object has been confirmed."""
    for clip in clips(run, camera):
        regions = itertools.chain.from_iterable(clip.confirmed(run.classes).values())
        if any(region.label for region in regions):
            return clip
    return None


def ask_for_clip(run: Run, camera: Camera, seconds: float) -> Clip:
    """It takes the place of one that hasn't been recorded yet. Call within a transaction."""
    run.db.execute("DELETE FROM clips WHERE camera = ? AND frames IS NULL", (camera.id,))
    run.db.execute("INSERT INTO clips (camera, seconds) VALUES (?, ?)", (camera.id, seconds))
    return clips(run, camera)[0]


def write_clip_frames(run: Run, clip: Clip, jpegs: Sequence[bytes], background: bytes) -> None:
    offsets = np.cumsum([0, *map(len, jpegs)]).tolist()
    clip.folder.mkdir(parents=True, exist_ok=True)
    write_atomically(clip.folder / "background.jpg", background)
    write_atomically(clip.folder / "offsets.json", json.dumps(offsets).encode())
    write_atomically(clip.video, b"".join(jpegs))
    run.db.execute("UPDATE clips SET frames = ? WHERE id = ?", (len(jpegs), clip.id))


def forget_clips(run: Run, camera: Camera) -> None:
    """Their folder is then the caller's to delete."""
    run.db.execute("DELETE FROM clips WHERE camera = ?", (camera.id,))
