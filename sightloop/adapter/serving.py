"""Answering one camera's frames with what a tier allows, and handing over to the base on a disturbance."""

from dataclasses import dataclass, replace

import numpy as np

from sightloop.adapter import view
from sightloop.adapter.background import Background
from sightloop.models.base import Base
from sightloop.models.detector import Detector
from sightloop.models.fusion import fuse
from sightloop.models.history import Lineup
from sightloop.tiers import Tier
from sightloop.types import Detections, Frame

_SETTLED = 8
"""Observations that a new background needs before a model may lean on it."""
_UPKEEP_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class Adapted:
    """A trained version, ready to run."""

    lineup: Lineup
    method: str
    detector: Detector
    views: np.ndarray


@dataclass(frozen=True, eq=False)
class Answer:
    found: Detections
    model: str
    """`base`, the method's name, or `fused`."""
    version: int = 0


class Server:
    """To swap models, assign to `adapted`, from any thread. Each frame uses the old one or the new."""

    def __init__(self, background: Background | None, adapted: Adapted | None) -> None:
        self.adapted = adapted
        self._background = background
        self._former: Background | None = None
        self._upkept: Frame | None = None
        self._known: tuple[Adapted, bool] | None = None

    def answer(self, frame: Frame, tier: Tier, base: Base) -> Answer:
        if tier is Tier.BASE:
            return Answer(base.published.detect(frame), "base")
        self._background = self._background_for(frame)
        answer = self._detect(frame, tier, base, self._background)

        last = self._upkept
        young = self._background.observations < _SETTLED
        if not frame.damaged and (young or last is None or not 0 <= frame.time - last.time < _UPKEEP_SECONDS):
            self._background.update(frame.image, frame.size, answer.found.above(0.4).boxes)
            self._upkept = frame
            if self._background.observations % _SETTLED == 0:
                self._known = None
        return answer

    def _background_for(self, frame: Frame) -> Background:
        current = self._background
        settled = current is not None and current.observations >= _SETTLED
        if current and settled and current.fits(frame.image):
            return current
        self._known = None
        # Most disturbances pass, like headlights or a lorry, and what had been learned before them is still true.
        former, self._former = self._former, current if settled else self._former
        if former and former.fits(frame.image):
            return former
        return current if current and not settled and current.fits(frame.image) else Background(frame.image)

    def _detect(self, frame: Frame, tier: Tier, base: Base, background: Background) -> Answer:
        adapted = self.adapted
        if adapted is None or not self._may_serve(adapted, tier, background):
            return Answer(base.published.detect(frame), "base")
        found, lineup = adapted.detector.detect(frame, background.image), adapted.lineup
        shares = np.array(lineup.shares if tier is Tier.BEST else lineup.fast, np.float32)
        if tier is Tier.CANDIDATE or shares.min() == 1:
            return Answer(_doubt_cut_boxes(found, frame), adapted.method, lineup.version)
        generic = base.published.detect(frame)
        if tier is Tier.BEST:
            generic = fuse(generic, base.second_look.detect(frame))
        fused = fuse(generic, found, shares)
        return Answer(_doubt_cut_boxes(fused, frame), "fused", lineup.version)

    def _may_serve(self, adapted: Adapted, tier: Tier, background: Background) -> bool:
        if tier is Tier.CANDIDATE:
            return True
        if (tier is Tier.FAST and not any(adapted.lineup.fast)) or background.observations < _SETTLED:
            return False
        if self._known is None or self._known[0] is not adapted:
            self._known = adapted, view.is_known(background.thumbnail, adapted.views)
        return self._known[1]


def _doubt_cut_boxes(found: Detections, frame: Frame) -> Detections:
    """The frame's edge hides how far an object extends, so a box that touches it is less often right."""
    margin = 0.006 * max(frame.size)
    cut = ((found.boxes[:, :2] < margin) | (found.boxes[:, 2:] > np.array(frame.size) - margin)).any(axis=1)
    return replace(found, scores=np.where(cut, 0.85 * found.scores, found.scores))
