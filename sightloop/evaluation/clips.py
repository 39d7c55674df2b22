"""A camera's own held-out clips: a few dozen varied frames, and the labels that its owner confirms on them."""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sightloop.core.coco import coco_json, read_coco
from sightloop.core.codec import from_bytes, to_bytes
from sightloop.core.files import write_atomically
from sightloop.core.pictures import compress, decompress, fit_within, resize, size_of
from sightloop.core.types import Detections, Frame, Region, Size
from sightloop.storage.run import Camera, Run

OFFERED = 36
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
            write_atomically(self.labels, coco_json("Confirmed by the camera's owner", images, classes))


class Sampler:
    """Keeps a bounded, evenly spread number of the frames that it is given."""

    MOST = 240

    def __init__(self) -> None:
        self.jpegs: list[bytes] = []
        self._size: Size | None = None
        self._seen, self._step = 0, 1

    def add(self, frame: Frame) -> None:
        if size_of(frame.image) != self._size:
            self.jpegs, self._size, self._seen, self._step = [], size_of(frame.image), 0, 1
        if not frame.damaged and self._seen % self._step == 0:
            self.jpegs.append(compress(frame.image))
        self._seen += 1
        if len(self.jpegs) > self.MOST:
            self.jpegs, self._step = self.jpegs[::2], 2 * self._step


def clips(run: Run, camera: Camera) -> list[Clip]:
    """Newest first."""
    rows = run.db.execute("SELECT id, seconds, frames FROM clips WHERE camera = ? ORDER BY id DESC", (camera.id,))
    return [Clip(id, seconds, frames, run.folder_of("clips", camera) / str(id)) for id, seconds, frames in rows]


def waiting_clip(run: Run, camera: Camera) -> Clip | None:
    return next((clip for clip in clips(run, camera) if clip.frames is None), None)


def labelled_clip(run: Run, camera: Camera) -> Clip | None:
    """The newest on which an object has been confirmed."""
    labelled = ((clip, clip.confirmed(run.classes).values()) for clip in clips(run, camera))
    return next((clip for clip, frames in labelled if any(r.label for regions in frames for r in regions)), None)


def ask_for_clip(run: Run, camera: Camera, seconds: float) -> Clip:
    """It takes the place of one that hasn't been recorded yet. Call within a transaction."""
    run.db.execute("DELETE FROM clips WHERE camera = ? AND frames IS NULL", (camera.id,))
    run.db.execute("INSERT INTO clips (camera, seconds) VALUES (?, ?)", (camera.id, seconds))
    return clips(run, camera)[0]


def store_clip(run: Run, clip: Clip, sampler: Sampler) -> None:
    chosen = [sampler.jpegs[at] for at in _varied(sampler.jpegs)]
    pictures = [decompress(jpeg) for jpeg in sampler.jpegs[:: -(-len(sampler.jpegs) // 24)]]
    background = np.median([resize(each, fit_within(size_of(each), 960)) for each in pictures], axis=0).astype(np.uint8)
    clip.folder.mkdir(parents=True, exist_ok=True)
    write_atomically(clip.folder / "background.jpg", compress(background))
    write_atomically(clip.folder / "offsets.json", json.dumps(np.cumsum([0, *map(len, chosen)]).tolist()).encode())
    write_atomically(clip.video, b"".join(chosen))
    run.db.execute("UPDATE clips SET frames = ? WHERE id = ?", (len(chosen), clip.id))


def _varied(jpegs: Sequence[bytes]) -> list[int]:
    """Each is the one least like those before. No detector has a say, so what they all miss is offered too."""
    thumbnails = np.array([resize(decompress(jpeg), (64, 48)).ravel() for jpeg in jpegs], np.float32)
    chosen, distances = [len(jpegs) // 2], np.full(len(jpegs), np.inf)
    while len(chosen) < min(OFFERED, len(jpegs)):
        distances = np.minimum(distances, np.square(thumbnails - thumbnails[chosen[-1]]).sum(axis=1))
        distances[chosen] = -1
        chosen.append(int(distances.argmax()))
    return sorted(chosen)
