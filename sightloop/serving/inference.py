"""Running the models on one frame, as a policy says: the base, a trained version, or the two fused."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sightloop.core.boxes import areas, intersections, iou
from sightloop.core.deployment import THRESHOLD, ClassPolicy, TierPolicy
from sightloop.core.types import Box, Detections, Frame, Size
from sightloop.models.bases.base import Base
from sightloop.models.bases.transforms import further_looks_share
from sightloop.models.detector import Detector
from sightloop.models.fusion import fuse
from sightloop.models.trained import CHEAP
from sightloop.serving.agreement import SAME_OBJECT
from sightloop.serving.calibration import calibrate

_SURE_BASE = 0.9
"""A score that only both of the base's looks together can give."""
_EDGE_MARGIN, _EDGE_WEIGHT = 0.006, 0.85
"""A box within that share of the frame's edge keeps this share of its score: the edge hides how far it extends."""
_FREE_COVER, _COVERED_WEIGHT = 0.6, 0.5
"""A stronger box may cover that share of one. Its score then falls, to this share of itself when it is all covered."""


@dataclass(frozen=True, eq=False)
class LoadedVersion:
    """A trained version, ready to run."""

    policy: TierPolicy
    method: str
    detector: Detector
    views: np.ndarray
    """Thumbnails of the backgrounds that it knows."""

    def detect(self, frame: Frame, background: np.ndarray | None, gain: float = 1.0) -> Detections:
        """`gain` is how much brighter the pictures are than the view that it has learned, which is undone."""
        if gain != 1:
            frame = replace(frame, image=cv2.convertScaleAbs(frame.image, alpha=1 / gain))
            background = None if background is None else cv2.convertScaleAbs(background, alpha=1 / gain)
        found = self.detector.detect(frame, background)
        return _doubt_covered_boxes(found) if self.method in CHEAP else found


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
    gain: float = 1.0
    """How much brighter the frame is than the version's view."""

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
        if self.policies and not shares.any():
            return Prediction(calibrate(base.published.detect(frame), _thresholds(self.policies)), "base")

        own = version.detect(self.small_frame or frame, self.background, self.gain)
        if not self.policies:
            return Prediction(own, version.method, version.policy.version)
        generic, model = Detections.of(), version.method
        if shares.min() < 1:
            generic, model = base.published.detect(frame), "fused"
        if ((shares > 0) & (shares < 1)).any():
            second = base.second_look.detect(frame, self.background)
            generic = fuse(generic, second, further_looks_share(frame) * (shares > 0))
        return Prediction(combine(generic, own, self.policies, frame.size), model, version.policy.version)


def combine(generic: Detections, own: Detections, policies: Sequence[ClassPolicy], size: Size) -> Detections:
    """The base's and a version's answers as one, calibrated. What either is sure of is reported, if both have a say."""
    shares = np.array([policy.share for policy in policies], np.float32)
    if shares.min() == 1:
        return calibrate(_doubt_cut_boxes(own, size), _thresholds(policies))
    found = calibrate(_doubt_cut_boxes(fuse(generic, own, shares), size), _thresholds(policies))
    sure_scores = np.array([policy.sure_score for policy in policies])
    own = _doubt_cut_boxes(own, size)
    sure = Detections.join([own[own.scores >= sure_scores[own.classes]], generic.above(_SURE_BASE)])
    return _reported(sure[((shares > 0) & (shares < 1))[sure.classes]], found)


def _reported(sure: Detections, found: Detections) -> Detections:
    """Raises the found box of each sure one to just over the threshold, unless its object is reported already."""
    same_object = (iou(sure.boxes, found.boxes) > SAME_OBJECT) & (sure.classes[:, None] == found.classes)
    scores = found.scores.copy()
    for matches in same_object:
        if matches.any() and scores[matches].max() < THRESHOLD:
            strongest = np.argmax(scores * matches)
            scores[strongest] = THRESHOLD + scores[strongest] / 100
    return replace(found, scores=scores)


def _thresholds(policies: Sequence[ClassPolicy]) -> np.ndarray:
    return np.array([policy.threshold for policy in policies], np.float32)


def _doubt_covered_boxes(found: Detections) -> Detections:
    """A specialist finds an object that is larger than any it has learned several times over, and in parts."""
    covers = intersections(found.boxes, found.boxes) / np.maximum(areas(found.boxes), 1)[:, None]
    covers *= (found.scores[:, None] < found.scores) & (found.classes[:, None] == found.classes)
    weights = np.interp(covers.max(axis=1, initial=0), (_FREE_COVER, 1), (1, _COVERED_WEIGHT)).astype(np.float32)
    return replace(found, scores=found.scores * weights)


def _doubt_cut_boxes(found: Detections, size: Size) -> Detections:
    margin = _EDGE_MARGIN * max(size)
    is_cut = (found.boxes[:, :2] < margin) | (found.boxes[:, 2:] > np.array(size) - margin)
    return replace(found, scores=np.where(is_cut.any(axis=1), _EDGE_WEIGHT * found.scores, found.scores))
