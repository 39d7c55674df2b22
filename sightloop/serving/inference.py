"""Running the models on one frame, as a policy says: the base, a trained version, or the two fused."""

from dataclasses import dataclass, replace

import numpy as np

from sightloop.core.boxes import areas, intersections
from sightloop.core.deployment import ClassPolicy, TierPolicy
from sightloop.core.types import Box, Detections, Frame
from sightloop.models.bases.base import Base
from sightloop.models.detector import Detector
from sightloop.models.fusion import fuse
from sightloop.models.trained import CHEAP
from sightloop.serving.calibration import calibrate

_EDGE_MARGIN, _EDGE_WEIGHT = 0.006, 0.85
"""A box within that share of the frame's edge keeps this share of its score: the edge hides how far it extends."""
_FREE_COVER, _COVERED_WEIGHT = 0.4, 0.35
"""Stronger boxes may cover that share of one. Its score then falls, to this share of itself when it is all covered."""


@dataclass(frozen=True, eq=False)
class LoadedVersion:
    """A trained version, ready to run."""

    policy: TierPolicy
    method: str
    detector: Detector
    views: np.ndarray
    """Thumbnails of the backgrounds that it knows."""


@dataclass(frozen=True, eq=False)
class Prediction:
    found: Detections
    model: str
    """`base`, `scout`, the method's name, `fused`, or `none` if a slow base should serve and has not looked lately."""
    version: int = 0
    looked_at: float | None = None
    """The time of the frame that a detector saw, if its boxes may be repeated or followed on later ones."""
    window: Box | None = None
    """The part of that frame, if it didn't see all."""


@dataclass(frozen=True, eq=False)
class Inference:
    """All that one frame's prediction depends on, so that it can be made on any thread."""

    frame: Frame
    version: LoadedVersion | None = None
    policies: tuple[ClassPolicy, ...] = ()
    """For each class, in the view that the frame shows. With none, the version answers by itself."""
    small_frame: Frame | None = None
    """At the version's input size, if it has been shrunk already."""
    background: np.ndarray | None = None
    helps_base: tuple[bool, ...] = ()
    """For each class, whether the gate found the version of use beside the base, if not in its place."""

    @property
    def needs_base(self) -> bool:
        return self.version is None or any(policy.share < 1 for policy in self.policies)

    @property
    def is_slow(self) -> bool:
        """Whether it runs a version that costs about as much as the base."""
        is_used = not self.policies or any(policy.share for policy in self.policies)
        return is_used and self.version is not None and self.version.method not in CHEAP

    def run(self, base: Base) -> Prediction:
        frame, version = self.frame, self.version
        if version is None:
            return Prediction(base.published.detect(frame), "base")
        shares = np.array([policy.share for policy in self.policies], np.float32)
        thresholds = np.array([policy.threshold for policy in self.policies], np.float32)
        if self.policies and not shares.any():
            return Prediction(calibrate(base.published.detect(frame), thresholds), "base")

        found, model = version.detector.detect(self.small_frame or frame, self.background), version.method
        if not self.policies:
            return Prediction(found, model, version.policy.version)
        if version.method in CHEAP:
            found = _doubt_covered_boxes(found)
        if shares.min() < 1:
            generic = base.published.detect(frame)
            if ((shares > 0) & (shares < 1)).any():
                generic = fuse(generic, base.second_look.detect(frame), 0.5 * (shares > 0))
            found, model = fuse(generic, found, shares), "fused"
        return Prediction(calibrate(_doubt_cut_boxes(found, frame), thresholds), model, version.policy.version)


def _doubt_covered_boxes(found: Detections) -> Detections:
    """A specialist finds an object that is larger than any it has learned several times over, and in parts."""
    covers = intersections(found.boxes, found.boxes) / np.maximum(areas(found.boxes), 1)[:, None]
    covers *= (found.scores[:, None] < found.scores) & (found.classes[:, None] == found.classes)
    weights = np.ones(len(found), np.float32)
    # The second pass leaves out the boxes that the first has doubted.
    for _ in range(2):
        covered = covers @ (weights > (1 + _COVERED_WEIGHT) / 2)
        weights = np.interp(covered, (_FREE_COVER, 1), (1, _COVERED_WEIGHT)).astype(np.float32)
    return replace(found, scores=found.scores * weights)


def _doubt_cut_boxes(found: Detections, frame: Frame) -> Detections:
    margin = _EDGE_MARGIN * max(frame.size)
    is_cut = (found.boxes[:, :2] < margin) | (found.boxes[:, 2:] > np.array(frame.size) - margin)
    return replace(found, scores=np.where(is_cut.any(axis=1), _EDGE_WEIGHT * found.scores, found.scores))
