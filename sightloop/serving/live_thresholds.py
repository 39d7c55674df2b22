"""Thresholds for a generic detector on a camera that hasn't been learned, from how it scores what moves there."""

from collections import deque
from dataclasses import dataclass
from typing import Self

import numpy as np

from sightloop.core.boxes import areas, intersections
from sightloop.core.deployment import THRESHOLD
from sightloop.core.pictures import resize, size_of
from sightloop.core.types import Detections, Frame
from sightloop.models.fusion import suppress
from sightloop.serving import view
from sightloop.serving.background import NOVEL, Foreground
from sightloop.serving.calibration import calibrate

_WEAKEST = 0.05
_DUPLICATE, _PART = 0.45, 0.7
"""The weaker of two boxes is dropped if they overlap by the first, or if one has the second share inside the other."""
_LOOKS = 64
_STILL_ODDS = 1 / 3
"""What a still box needs, of the odds that the detector gives a typical moving object. Most false alarms are still."""
_HIGHEST_MOVING, _HIGHEST_STILL = 0.9, 0.97


@dataclass(frozen=True, eq=False)
class Look:
    """What a detector found in one frame, with one box an object."""

    found: Detections
    has_arrived: np.ndarray | None
    """Whether each differs from the background. None if there is none to trust."""

    @classmethod
    def of(cls, found: Detections, frame: Frame, background: np.ndarray | None) -> Self:
        found = _without_parts(suppress(found.above(_WEAKEST), _DUPLICATE))
        if background is None or not found:
            return cls(found, None)
        image = view.shrunk(frame)
        foreground = Foreground.of(image, frame.size, resize(background, size_of(image)))
        return cls(found, foreground.novelty(found.boxes) > NOVEL)


class LiveThresholds:
    def __init__(self, classes: int, lowest: float = THRESHOLD, moving_odds: float = _STILL_ODDS) -> None:
        """No box that scores under `lowest` is ever reported. `moving_odds` is like `_STILL_ODDS`."""
        self._lowest, self._moving_odds = lowest, moving_odds
        self._typical_scores: list[deque[float]] = [deque(maxlen=_LOOKS) for _ in range(classes)]

    def observe(self, look: Look, is_confirmed: np.ndarray | bool = True) -> None:
        if look.has_arrived is None:
            return
        moving = look.found[look.has_arrived & is_confirmed].above(self._lowest)
        for class_id in np.unique(moving.classes):
            scores = moving.scores[moving.classes == class_id]
            self._typical_scores[class_id].append(float(np.median(scores[scores >= scores.max() / 2])))

    def apply(self, look: Look) -> Detections:
        """Calibrated, so that the usual threshold parts them."""
        moving = self._thresholds(self._moving_odds, self._lowest, _HIGHEST_MOVING)
        if look.has_arrived is None:
            return calibrate(look.found, np.maximum(moving, (self._lowest + THRESHOLD) / 2))
        still = self._thresholds(_STILL_ODDS, THRESHOLD, _HIGHEST_STILL)
        arrived, others = look.found[look.has_arrived], look.found[~look.has_arrived]
        return Detections.join([calibrate(arrived, moving), calibrate(others, still)])

    def _thresholds(self, share_of_odds: float, lowest: float, highest: float) -> np.ndarray:
        thresholds = np.full(len(self._typical_scores), THRESHOLD, np.float32)
        for class_id, scores in enumerate(self._typical_scores):
            if scores:
                typical = min(float(np.median(scores)), 0.999)
                odds = share_of_odds * typical / (1 - typical)
                thresholds[class_id] = np.clip(odds / (1 + odds), lowest, highest)
        return thresholds


def _without_parts(found: Detections) -> Detections:
    """They must be in order of falling score."""
    sizes = areas(found.boxes)
    is_part = intersections(found.boxes, found.boxes) > _PART * np.minimum.outer(sizes, sizes)
    is_part &= found.classes[:, None] == found.classes
    # A sure box is an object of its own, like a child in front of an adult.
    is_part &= found.scores[:, None] < 0.95 * found.scores
    return found[~is_part.any(axis=1)]
