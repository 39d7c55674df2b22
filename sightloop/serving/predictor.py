"""Answering one camera's frames with what a tier allows, and handing over to the base on a disturbance."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from sightloop.core.corrections import Corrections
from sightloop.core.deployment import ClassPolicy, TierPolicy
from sightloop.core.pictures import resize, size_of
from sightloop.core.tiers import Tier
from sightloop.core.types import Detections, Frame
from sightloop.models.bases.base import Base
from sightloop.models.detector import Detector
from sightloop.models.fusion import fuse
from sightloop.models.specialist.detector import Specialist
from sightloop.models.trained import CHEAP
from sightloop.serving import view
from sightloop.serving.background import KEPT_OUT, Background
from sightloop.serving.calibration import calibrate

_SETTLED = 8
"""Observations that a new background needs before a model may lean on it."""
_UPKEEP_SECONDS = 1.0
_STILL_SECONDS = 5.0
"""The longest that an answer is repeated while nothing moves."""
_QUIET = 0.05
"""If less of the picture than this has changed, the camera can't have been disturbed."""


@dataclass(frozen=True, eq=False)
class Adapted:
    """A trained version, ready to run."""

    policy: TierPolicy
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
    small: Frame
    """As the version takes it."""
    background: np.ndarray
    adapted: Adapted | None = None
    terms: tuple[ClassPolicy, ...] = ()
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
            return Answer(adapted.detector.detect(self.small, self.background), adapted.method, adapted.policy.version)

        shares, thresholds = np.array([(term.share, term.threshold) for term in self.terms], np.float32).T
        if not shares.any():
            return Answer(calibrate(base.published.detect(frame), thresholds), "base")
        found, model = adapted.detector.detect(self.small, self.background), adapted.method
        if shares.min() < 1:
            generic = base.published.detect(frame)
            if (shares % 1).any():
                generic = fuse(generic, base.second_look.detect(frame), 0.5 * (shares > 0))
            found, model = fuse(generic, found, shares), "fused"
        return Answer(calibrate(_doubt_cut_boxes(found, frame), thresholds), model, adapted.policy.version)


@dataclass(frozen=True, eq=False)
class _Latest:
    """The last frame that was looked at in full."""

    frame: Frame
    glimpse: np.ndarray
    setting: tuple[object, ...]
    """All else that its answer depended on."""
    answer: Answer | None
    """None if it won't hold for an unchanged frame."""


class Server:
    """To swap models, assign to `adapted`, from any thread. Each frame uses the old ones or the new."""

    def __init__(
        self, background: Background | None, adapted: Mapping[Tier, Adapted], corrections: Corrections | None = None
    ) -> None:
        self.adapted, self.corrections = adapted, corrections or Corrections()
        self._background = background
        self._former: Background | None = None
        self._upkept_at = -np.inf
        self._latest: _Latest | None = None
        self._reused = False
        self._places: dict[Adapted, int | None] = {}

    def answer(self, frame: Frame, tier: Tier, base: Base, put_off: Callable[[Job], Answer] | None = None) -> Answer:
        """`put_off` is handed any slow job, and gives an answer to be going on with."""
        if tier is Tier.BASE:
            return Answer(self.corrections.allow(frame, base.published.detect(frame)), "base")
        adapted, glimpse, latest, changed = self.adapted.get(tier), view.glimpse(frame.image), self._latest, 1.0
        setting = adapted, self.corrections, frame.segment, frame.size, glimpse.shape
        if latest and latest.setting == setting and 0 <= frame.time - latest.frame.time < _STILL_SECONDS:
            changed = view.changed(glimpse, latest.glimpse)
            if latest.answer and not changed:
                self._reused = True
                return latest.answer

        since = frame.time - self._upkept_at
        due = not 0 <= since < _UPKEEP_SECONDS
        if due or changed > _QUIET or not self._background or self._background.observations < _SETTLED:
            self._background = self._background_for(frame)
        background, small = self._background, _shrunk(frame, adapted)
        job = self._job(frame, small, tier, adapted, background)
        answer = put_off(job) if put_off and job.is_slow else job.do(base)
        answer = replace(answer, found=self.corrections.allow(frame, answer.found))

        young = background.observations < _SETTLED
        if not frame.damaged and (young or due):
            # It follows a change at the same rate, however long nothing had moved.
            pace = 1 if young else round(2 * np.clip(since, 1, _STILL_SECONDS)) if self._reused else 2
            background.update(small.image, frame.size, answer.found.above(KEPT_OUT).boxes, pace)
            self._upkept_at, self._reused = frame.time, False
            if background.observations % _SETTLED == 0:
                self._places = {}
        # What is carried between a slow model's looks can change while the picture doesn't.
        holds = not young and (put_off is None or answer.model in CHEAP)
        self._latest = _Latest(frame, glimpse, setting, answer if holds else None)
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

    def _job(self, frame: Frame, small: Frame, tier: Tier, adapted: Adapted | None, background: Background) -> Job:
        if adapted is None or tier is Tier.CANDIDATE:
            return Job(frame, small, background.image, adapted)
        if background.observations < _SETTLED:
            return Job(frame, small, background.image)
        if adapted not in self._places:
            self._places[adapted] = view.find_view(background.thumbnail, adapted.views)
        if (place := self._places[adapted]) is None:
            return Job(frame, small, background.image)
        return Job(frame, small, background.image, adapted, adapted.policy.views[place])


def _shrunk(frame: Frame, adapted: Adapted | None) -> Frame:
    """To a specialist's input size, if that is smaller. The background is then kept at that size too."""
    if adapted and isinstance(adapted.detector, Specialist) and adapted.detector.size < size_of(frame.image):
        return replace(frame, image=resize(frame.image, adapted.detector.size))
    return frame


def _doubt_cut_boxes(found: Detections, frame: Frame) -> Detections:
    """The frame's edge hides how far an object extends, so a box that touches it is less often right."""
    margin = 0.006 * max(frame.size)
    cut = ((found.boxes[:, :2] < margin) | (found.boxes[:, 2:] > np.array(frame.size) - margin)).any(axis=1)
    return replace(found, scores=np.where(cut, 0.85 * found.scores, found.scores))
