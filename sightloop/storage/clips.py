"""A camera's own held-out clips: their frames, suggested labels, and those that its owner has confirmed."""

import errno
import itertools
import json
import shutil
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

ENOUGH_FRAMES = 10
"""Confirmed ones, from which a new clip takes over from an earlier one."""
_VIDEO, _BACKGROUND = "clip.mjpg", "background.jpg"


@dataclass(frozen=True)
class Clip:
    id: int
    seconds: float
    frames: int | None
    """None until it has been recorded."""
    folder: Path

    @property
    def video(self) -> Path:
        return self.folder / _VIDEO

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

    def suggested(self, index: int) -> Detections | None:
        path = self.folder / f"{index}.suggested"
        return from_bytes(path.read_bytes(), Detections) if path.exists() else None

    def suggest(self, index: int, found: Detections) -> None:
        write_atomically(self.folder / f"{index}.suggested", to_bytes(found))

    def confirmed(self, classes: Sequence[str]) -> dict[int, list[Region]]:
        listed = read_coco(self.labels, classes, may_be_empty=True) if self.labels.exists() else []
        return {int(image.id): regions for image, regions in listed}

    def confirm(self, classes: Sequence[str], index: int, regions: list[Region] | None) -> None:
        """None takes a frame's confirmation back. Call within a transaction, which keeps other writers out."""
        frames, size = self.confirmed(classes) | {index: regions}, self.size()
        images = [(at, f"{at:06d}.jpg", size, each) for at, each in sorted(frames.items()) if each is not None]
        write_atomically(self.labels, coco_json(FROM_DASHBOARD, images, classes))


def background_beside(video: Path) -> np.ndarray | None:
    """The background of the clip that has this video. None if it isn't a run's clip, or a copy of one's folder."""
    path = video.with_name(_BACKGROUND)
    is_clip = video.name == _VIDEO and path.is_file()
    return decompress(path.read_bytes()) if is_clip else None


def clips(run: Run, camera: Camera) -> list[Clip]:
    """Newest first."""
    rows = run.db.execute("SELECT id, seconds, frames FROM clips WHERE camera = ? ORDER BY id DESC", (camera.id,))
    return [Clip(id, seconds, frames, run.folder_of("clips", camera) / str(id)) for id, seconds, frames in rows]


def waiting_clip(run: Run, camera: Camera) -> Clip | None:
    return next((clip for clip in clips(run, camera) if clip.frames is None), None)


def labelled_clip(run: Run, camera: Camera) -> Clip | None:
    """The one that scores are on: the newest with enough confirmed frames, or else the one with the most.

    It takes an object in one of them.
    """
    fullest, most_frames = None, 0
    for clip in clips(run, camera):
        confirmed = clip.confirmed(run.classes)
        if not any(region.label for region in itertools.chain.from_iterable(confirmed.values())):
            continue
        if len(confirmed) >= min(ENOUGH_FRAMES, clip.frames or 0):
            return clip
        if len(confirmed) > most_frames:
            fullest, most_frames = clip, len(confirmed)
    return fullest


def ask_for_clip(run: Run, camera: Camera, seconds: float) -> Clip:
    """It takes the place of one that hasn't been recorded yet. Call within a transaction."""
    id = _last_id(run) + 1
    run.db.execute("DELETE FROM clips WHERE camera = ? AND frames IS NULL", (camera.id,))
    run.db.execute("INSERT INTO clips (id, camera, seconds) VALUES (?, ?, ?)", (id, camera.id, seconds))
    run.db.execute("REPLACE INTO last_clip VALUES (0, ?)", (id,))
    return clips(run, camera)[0]


def cancel_clip(run: Run, clip: Clip) -> bool:
    """False if it has been recorded already, and so stays."""
    return run.db.execute("DELETE FROM clips WHERE id = ? AND frames IS NULL", (clip.id,)).rowcount > 0


def write_clip_frames(run: Run, clip: Clip, jpegs: Sequence[bytes], background: bytes) -> None:
    """It writes nothing for a clip that has been cancelled or erased meanwhile. Call within a transaction."""
    if not run.db.execute("UPDATE clips SET frames = ? WHERE id = ?", (len(jpegs), clip.id)).rowcount:
        return
    offsets = np.cumsum([0, *map(len, jpegs)]).tolist()
    clip.folder.mkdir(parents=True, exist_ok=True)
    write_atomically(clip.folder / _BACKGROUND, background)
    write_atomically(clip.folder / "offsets.json", json.dumps(offsets).encode())
    write_atomically(clip.video, b"".join(jpegs))


def forget_clips(run: Run, camera: Camera) -> None:
    """Call within a transaction, and then `delete_forgotten_clips`."""
    run.db.execute("REPLACE INTO last_clip VALUES (0, ?)", (_last_id(run),))
    run.db.execute("DELETE FROM frame_edits WHERE clip IN (SELECT id FROM clips WHERE camera = ?)", (camera.id,))
    run.db.execute("DELETE FROM clips WHERE camera = ?", (camera.id,))


def delete_forgotten_clips(run: Run, camera: Camera) -> None:
    """The scorer may be storing the base's answers in one. What it adds meanwhile is for `delete_leftovers`."""
    for folder in _forgotten_folders(run, camera):
        shutil.rmtree(folder, onexc=_raise_unless_raced)


def delete_leftovers(run: Run, camera: Camera) -> None:
    """The folders of erased clips, to which the base's answers were still being written."""
    for folder in _forgotten_folders(run, camera):
        if not (folder / _VIDEO).exists():
            shutil.rmtree(folder, onexc=_raise_unless_raced)


def _forgotten_folders(run: Run, camera: Camera) -> set[Path]:
    # Listed first: a new clip has its record before it has its folder.
    folders = set(run.folder_of("clips", camera).glob("[0-9]*/"))
    return folders - {clip.folder for clip in clips(run, camera)}


def _raise_unless_raced(function: object, path: str, error: BaseException) -> None:
    if not isinstance(error, OSError) or error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
        raise error


def _last_id(run: Run) -> int:
    """No id is given twice, or a new clip could inherit an erased one's labels, or edits that were meant for it."""
    query = "SELECT coalesce(max(id), 0) FROM (SELECT id FROM clips UNION ALL SELECT clip FROM last_clip)"
    in_folders = (int(folder.name) for folder in run.folder.glob("clips/*/*/") if folder.name.isdecimal())
    return max([run.db.execute(query).fetchone()[0], *in_folders])
