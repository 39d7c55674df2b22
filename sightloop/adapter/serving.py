"""Answering one camera's frames with what a tier allows, and handing over to the base on a disturbance."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from sightloop.adapter import view
from sightloop.adapter.background import Background
from sightloop.adapter.calibration import calibrate
from sightloop.models.base import Base
from sightloop.models.detector import Detector
from sightloop.models.fusion import fuse
from sightloop.models.history import Seat, Term
from sightloop.models.store import CHEAP
from sightloop.tiers import Tier
from sightloop.types import Detections, Frame

_SETTLED = 8
"""Observations that a new background needs before a model may lean on it."""
_UPKEEP_SECONDS = 0.5
_KEPT_OUT = 0.3
"""The score from which a box is kept out of the background."""


@dataclass(frozen=True, eq=False)
class Adapted:
    """A trained version, ready to run."""

    seat: Seat
    method: str
    detector: Detector
    views: np.ndarray


@dataclass(frozen=True, eq=False)
class Answer:
    found: Detections
    model: str
    """`base`, the method's name, or `fused`."""
    version: int = 0


@dataclass(frozen=True, eq=False)
class Job:
    """All that answering one frame takes, so that it can be done on any thread."""

    frame: Frame
    background: np.ndarray
    adapted: Adapted | None = None
    terms: tuple[Term, ...] = ()
    """For the view that the frame shows. With none, the version answers by itself."""

    @property
    def is_slow(self) -> bool:
        """Whether it runs a version that costs about as much as the base."""
        used = not self.terms or any(term.share for term in self.terms)
        return used and self.adapted is not None and self.adapted.method not in CHEAP

    def do(self, base: Base) -> Answer:
        frame, adapted = self.frame, self.adapted
        if adapted is None:
            return Answer(base.published.detect(frame), "base")
        if not self.terms:
            return Answer(adapted.detector.detect(frame, self.background), adapted.method, adapted.seat.version)

        shares, thresholds = np.array([(term.share, term.threshold) for term in self.terms], np.float32).T
        if not shares.any():
            return Answer(calibrate(base.published.detect(frame), thresholds), "base")
        found, model = adapted.detector.detect(frame, self.background), adapted.method
        if shares.min() < 1:
            generic = base.published.detect(frame)
            if (shares % 1).any():
                generic = fuse(generic, base.second_look.detect(frame), 0.5 * (shares > 0))
            found, model = fuse(generic, found, shares), "fused"
        return Answer(calibrate(_doubt_cut_boxes(found, frame), thresholds), model, adapted.seat.version)


class Server:
    """To swap models, assign to `adapted`, from any thread. Each frame uses the old ones or the new."""

    def __init__(self, background: Background | None, adapted: Mapping[Tier, Adapted]) -> None:
        self.adapted = adapted
        self._background = background
        self._former: Background | None = None
        self._upkept: Frame | None = None
        self._places: dict[Adapted, int | None] = {}

    def answer(self, frame: Frame, tier: Tier, base: Base, put_off: Callable[[Job], Answer] | None = None) -> Answer:
        """`put_off` is handed any slow job, and gives an answer to be going on with."""
        if tier is Tier.BASE:
            return Answer(base.published.detect(frame), "base")
        self._background = self._background_for(frame)
        job = self._job(frame, tier, self._background)
        answer = put_off(job) if put_off and job.is_slow else job.do(base)

        last = self._upkept
        young = self._background.observations < _SETTLED
        if not frame.damaged and (young or last is None or not 0 <= frame.time - last.time < _UPKEEP_SECONDS):
            self._background.update(frame.image, frame.size, answer.found.above(_KEPT_OUT).boxes)
            self._upkept = frame
            if self._background.observations % _SETTLED == 0:
                self._places = {}
        return answer

    def _background_for(self, frame: Frame) -> Background:
        current, former = self._background, self._former
        settled = current is not None and current.observations >= _SETTLED
        fitting = current if current and current.fits(frame.image) else None
        if fitting and settled:
            return fitting
        self._places = {}
        # Most disturbances pass, like headlights or a lorry, and what had been learned before them is still true.
        if settled:
            self._former = current
        if former and former.fits(frame.image):
            return former
        return fitting or Background(frame.image)

    def _job(self, frame: Frame, tier: Tier, background: Background) -> Job:
        adapted = self.adapted.get(tier)
        if adapted is None or tier is Tier.CANDIDATE:
            return Job(frame, background.image, adapted)
        if background.observations < _SETTLED:
            return Job(frame, background.image)
        if adapted not in self._places:
            self._places[adapted] = view.which(background.thumbnail, adapted.views)
        if (place := self._places[adapted]) is None:
            return Job(frame, background.image)
        return Job(frame, background.image, adapted, adapted.seat.terms[place])


def _doubt_cut_boxes(found: Detections, frame: Frame) -> Detections:
    """The frame's edge hides how far an object extends, so a box that touches it is less often right."""
    margin = 0.006 * max(frame.size)
    cut = ((found.boxes[:, :2] < margin) | (found.boxes[:, 2:] > np.array(frame.size) - margin)).any(axis=1)
    return replace(found, scores=np.where(cut, 0.85 * found.scores, found.scores))
