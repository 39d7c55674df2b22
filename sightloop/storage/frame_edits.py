"""For each frame of a clip: its unconfirmed boxes, and the name of the edit that was last made to it."""

from dataclasses import dataclass

import msgspec

from sightloop.core.types import Box
from sightloop.storage.clips import Clip
from sightloop.storage.run import Run


class LabelBox(msgspec.Struct, frozen=True):
    box: Box
    class_id: int
    ignore: bool = False


@dataclass(frozen=True)
class FrameEdit:
    """With no arguments, of a frame that has never been edited."""

    revision: str = ""
    draft: list[LabelBox] | None = None


def read_frame_edits(run: Run, clip: Clip) -> dict[int, FrameEdit]:
    """By the frame's index."""
    rows = run.db.execute("SELECT frame, revision, draft FROM frame_edits WHERE clip = ?", (clip.id,))
    return {
        frame: FrameEdit(revision, msgspec.json.decode(draft, type=list[LabelBox] | None))
        for frame, revision, draft in rows
    }


def record_frame_edit(run: Run, clip: Clip, index: int, edit: FrameEdit) -> None:
    row = clip.id, index, edit.revision, msgspec.json.encode(edit.draft).decode()
    run.db.execute("REPLACE INTO frame_edits VALUES (?, ?, ?, ?)", row)
