"""What a camera's owner has ruled out: masked areas, unwanted classes, and things that were taken for objects."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from sightloop.core.areas import Area
from sightloop.core.boxes import as_boxes, centres, iou, rescale, window
from sightloop.core.codec import digest
from sightloop.core.pictures import decompress, grey, size_of
from sightloop.core.types import Detections, Frame, Region, Size

_PATCH = 16
_SAME_PLACE, _SAME_APPEARANCE = 0.4, 0.8
"""The overlap and the correlation from which a box counts as the thing that was rejected."""

Polygon = tuple[tuple[float, float], ...]
"""In fractions of the picture's width and height."""


@dataclass(frozen=True)
class Controls:
    paused: bool = False
    pinned: bool = False
    """What serves now stays, whatever the gate finds."""
    masks: tuple[Polygon, ...] = ()
    unwanted: tuple[int, ...] = ()
    """Classes of the run that this camera doesn't report."""
    erasures: int = 0
    """How often its pictures have been erased, so that whoever else holds some can follow."""
    areas: tuple[Area, ...] = ()


@dataclass(frozen=True, eq=False)
class Rejection:
    """A tracklet that isn't of its class. Nor is whatever looks the same in the same place, at any time."""

    batch: int
    track: int
    class_id: int
    box: np.ndarray
    """In fractions of the picture."""
    look: np.ndarray

    def picture(self) -> np.ndarray:
        """Its look as a small grey picture, in RGB bytes."""
        levels = np.interp(self.look, (self.look.min(), self.look.max() + 1e-6), (0, 255)).astype(np.uint8)
        return cv2.cvtColor(levels.reshape(_PATCH, _PATCH), cv2.COLOR_GRAY2RGB)


def appearance_in(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """What lies in a box of fractions, such that the dot product of two looks is their correlation."""
    patch = image[window(rescale(box, (1, 1), size_of(image)))]
    if not patch.size:
        return np.zeros(_PATCH * _PATCH, np.float32)
    values = cv2.blur(cv2.resize(grey(patch), (_PATCH, _PATCH), interpolation=cv2.INTER_AREA), (3, 3)).ravel()
    return (values - values.mean()) / (_PATCH * values.std() + 1e-3)


@dataclass(frozen=True, eq=False)
class Corrections:
    controls: Controls = field(default_factory=Controls)
    rejections: Sequence[Rejection] = ()

    def __bool__(self) -> bool:
        return bool(self.controls.masks or self.controls.unwanted or self.rejections)

    @property
    def key(self) -> str:
        """Differs whenever what is allowed does. Empty if all is."""
        named = sorted((each.batch, each.track) for each in self.rejections)
        return digest(self.controls.masks, self.controls.unwanted, named) if self else ""

    def allow(self, frame: Frame, found: Detections) -> Detections:
        if not self:
            return found
        boxes = rescale(found.boxes, frame.size, (1, 1))
        return found[~(self._excluded(boxes, found.classes) | self._rejected(boxes, found.classes, frame.image))]

    def correct(self, regions: Sequence[Region], size: Size, jpeg: bytes, batch: int) -> tuple[Region, ...]:
        """What is masked or unwanted teaches nothing. What was rejected gets the label 0."""
        boxes = rescale(as_boxes(region.box for region in regions), size, (1, 1))
        classes, named = np.array([r.class_id for r in regions]), {(each.batch, each.track) for each in self.rejections}
        near = (iou(boxes, as_boxes(each.box for each in self.rejections)) > _SAME_PLACE).any()
        rejected = self._rejected(boxes, classes, decompress(jpeg)) if near else np.zeros(len(regions), bool)
        corrected = []
        for region, is_rejected, is_excluded in zip(regions, rejected, self._excluded(boxes, classes), strict=True):
            if is_rejected or (batch, region.track) in named:
                corrected.append(replace(region, label=0.0))
            else:
                corrected.append(replace(region, label=None, score=0.0) if is_excluded else region)
        return tuple(corrected)

    def _excluded(self, boxes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        excluded = np.isin(classes, self.controls.unwanted)
        for mask in self.controls.masks:
            outline = np.array(mask, np.float32)
            excluded |= np.array(
                [cv2.pointPolygonTest(outline, at, False) >= 0 for at in centres(boxes).tolist()], bool
            )
        return excluded

    def _rejected(self, boxes: np.ndarray, classes: np.ndarray, image: np.ndarray) -> np.ndarray:
        rejected = np.zeros(len(boxes), bool)
        for each in self.rejections:
            near = (iou(boxes, each.box[None])[:, 0] > _SAME_PLACE) & (classes == each.class_id)
            if near.any() and appearance_in(image, each.box) @ each.look > _SAME_APPEARANCE:
                rejected |= near
        return rejected
