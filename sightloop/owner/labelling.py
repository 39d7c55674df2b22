"""Labelling the frames of a held-out clip. Each edit names the one that it replaces, so none is overwritten unseen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sightloop.core.errors import Conflict, InputError
from sightloop.core.types import Box, Detections, Region, Size
from sightloop.storage.clips import Clip, clips
from sightloop.storage.frame_edits import FrameEdit, LabelBox, read_frame_edits, record_frame_edit
from sightloop.storage.run import Camera, Run
from sightloop.stream.changes import announce_change

Action = Literal["draft", "confirm", "unconfirm"]
"""A draft leaves what was confirmed as it is. Unconfirming keeps the boxes, as a draft."""


@dataclass(frozen=True)
class FrameLabels:
    """Each list is None if the frame has no such boxes yet."""

    suggested: list[LabelBox] | None
    confirmed: list[LabelBox] | None
    draft: list[LabelBox] | None
    revision: str


@dataclass(frozen=True)
class Edit:
    action: Action
    boxes: Sequence[LabelBox]
    replaces: str
    """The frame's revision that it was made from."""
    revision: str
    """A name of its own, by which an edit that is sent twice is known."""


def read_frames(run: Run, clip: Clip) -> list[FrameLabels]:
    # Revisions are read first, so that no edit can name one that is newer than the boxes that its author saw.
    edits, confirmed, size = read_frame_edits(run, clip), clip.confirmed(run.classes), clip.size()
    frames = []
    for index in range(clip.frames or 0):
        edit, found, regions = edits.get(index, FrameEdit()), clip.suggested(index), confirmed.get(index)
        suggested = None if found is None else _suggested_boxes(found, size)
        own = None if regions is None else [_label_box(region, size) for region in regions]
        frames.append(FrameLabels(suggested, own, edit.draft, edit.revision))
    return frames


def edit_frame(run: Run, camera: Camera, clip: Clip, index: int, edit: Edit) -> FrameLabels:
    """Returns the frame as it then is. Raises `Conflict` if it isn't as the edit's author saw it."""
    with run.transaction():
        if clip not in clips(run, camera):
            raise Conflict("this clip has been erased")
        before = read_frames(run, clip)[index]
        if before.revision == edit.revision:
            return before
        if before.revision != edit.replaces:
            raise Conflict("this frame has been changed elsewhere")

        boxes, confirmed = _checked(edit.boxes, clip.size(), len(run.classes)), before.confirmed
        if edit.action != "draft":
            confirmed = boxes if edit.action == "confirm" else None
            clip.confirm(run.classes, index, None if confirmed is None else [_region(each) for each in confirmed])
        without_draft = before.suggested if confirmed is None else confirmed
        draft = None if boxes == without_draft else boxes
        record_frame_edit(run, clip, index, FrameEdit(edit.revision, draft))
    if edit.action != "draft":
        announce_change(run, camera)
    return FrameLabels(before.suggested, confirmed, draft, edit.revision)


def _checked(boxes: Sequence[LabelBox], size: Size, classes: int) -> list[LabelBox]:
    fitted = [LabelBox(_fitted(each.box, size), each.class_id, each.ignore) for each in boxes]
    if not all(each.class_id < classes and _has_area(each.box) for each in fitted):
        raise InputError("each box needs one of the run's classes, and some area within the picture")
    return fitted


def _suggested_boxes(found: Detections, size: Size) -> list[LabelBox]:
    rows = zip(found.boxes.tolist(), found.classes.tolist(), strict=True)
    boxes = [LabelBox(_fitted(box, size), class_id) for box, class_id in rows]
    return [each for each in boxes if _has_area(each.box)]


def _label_box(region: Region, size: Size) -> LabelBox:
    return LabelBox(_fitted(region.box, size), region.class_id, ignore=not region.label)


def _region(label: LabelBox) -> Region:
    return Region(label.box, label.class_id, None if label.ignore else 1.0)


def _fitted(box: Box, size: Size) -> Box:
    """Within the picture, with its corners in order, and as precise as the label file."""
    left, right = sorted(round(min(max(x, 0), size[0]), 2) for x in box[0::2])
    top, bottom = sorted(round(min(max(y, 0), size[1]), 2) for y in box[1::2])
    return left, top, right, bottom


def _has_area(box: Box) -> bool:
    left, top, right, bottom = box
    return right > left and bottom > top
