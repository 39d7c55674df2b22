"""All of serving: from a frame to its prediction, for a live camera, a recording and a Python program alike."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sightloop.core.corrections import Corrections
from sightloop.core.deployment import THRESHOLD
from sightloop.core.pictures import resized, resized_within, size_of
from sightloop.core.tiers import Tier
from sightloop.core.types import Frame
from sightloop.models.bases.base import Base
from sightloop.models.detector import DetectorTimeout
from sightloop.models.specialist.detector import Specialist
from sightloop.models.trained import CHEAP
from sightloop.serving import view
from sightloop.serving.background import BACKGROUND_SIDE, KEPT_OUT, SETTLED, Background
from sightloop.serving.inference import Inference, LoadedVersion, Prediction
from sightloop.serving.pacer import Pacer

_NO_CORRECTIONS = Corrections()
_PROVEN = 32
"""Observations from which a background takes the place of the one that is remembered for after a disturbance."""
_UPKEEP_SECONDS = 1.0
_STILL_SECONDS, _FIRST_STILL_SECONDS = 5.0, 1.1
"""The longest that a prediction is repeated while nothing moves. At first, a new track waits for a second look."""
_QUIET = 0.05
"""If less of the picture than this has changed, the camera can't have been disturbed."""
_SUDDEN, _CHECK_SECONDS = 0.3, 0.25
"""If less than this share has, a busy camera is checked for a disturbance only so often."""


@dataclass(frozen=True, eq=False)
class _Latest:
    """The last frame that the models were run on."""

    time: float
    glimpse: np.ndarray
    conditions: tuple[object, ...]
    """All else that its prediction depended on."""
    prediction: Prediction | None
    """None if it won't hold for an unchanged frame."""
    seconds: float
    """For which it holds."""


class Predictor:
    """For one camera's frames, in order. To swap models or corrections, assign to them, from any thread."""

    def __init__(
        self,
        base: Base,
        tier: Tier,
        versions: Mapping[Tier, LoadedVersion],
        background: Background | None = None,
        corrections: Corrections | None = None,
        pacer: Pacer | None = None,
    ) -> None:
        """A live camera gives a `pacer`, so that no frame waits for a slow model."""
        self.tier, self.versions = tier, versions
        self.corrections = _NO_CORRECTIONS if corrections is None else corrections
        self.reported_classes: list[int] | None = None
        """If set, predictions hold only these of the run's classes, numbered by their positions here."""
        self._base, self._pacer, self._background = base, pacer, background
        self._former_background: Background | None = None
        self._upkept_at = self._checked_at = -np.inf
        self._latest: _Latest | None = None
        self._was_still = False
        self._seen_by_base: np.ndarray | None = None
        """The boxes that were reported when a new background was last learning."""
        self._known_views: dict[LoadedVersion, view.KnownView | None] = {}

    def predict(self, frame: Frame) -> Prediction:
        prediction = self._predict_live(frame, self._pacer) if self._pacer else self._predict(frame, self.tier)
        if self.reported_classes is None:
            return prediction
        return replace(prediction, found=prediction.found.of_classes(self.reported_classes))

    def _predict_live(self, frame: Frame, pacer: Pacer) -> Prediction:
        try:
            prediction = self._predict(frame, pacer.start_frame(frame))
        except DetectorTimeout:
            prediction = self._predict(frame, pacer.fall_behind())
        pacer.end_frame(frame, prediction)
        return prediction

    def _predict(self, frame: Frame, tier: Tier) -> Prediction:
        if tier is Tier.BASE:
            return self._run(Inference(frame))
        version, glimpse, latest = self.versions.get(tier), view.glimpse(frame), self._latest
        conditions = version, self.corrections, frame.segment, frame.size, glimpse.shape
        changed = 1.0
        if latest and latest.conditions == conditions and 0 <= frame.time - latest.time < _STILL_SECONDS:
            changed = view.changed(glimpse, latest.glimpse)
            if latest.prediction and not changed and frame.time - latest.time < latest.seconds:
                self._was_still = True
                return latest.prediction
        seconds = _STILL_SECONDS if self._was_still else _FIRST_STILL_SECONDS

        upkeep_is_due = not 0 <= frame.time - self._upkept_at < _UPKEEP_SECONDS
        may_be_disturbed = changed > _QUIET and (
            changed > _SUDDEN or not 0 <= frame.time - self._checked_at < _CHECK_SECONDS
        )
        if upkeep_is_due or may_be_disturbed or not self._background or not self._background.is_settled:
            self._background, self._checked_at = self._background_for(frame), frame.time
        background, small_frame = self._background, _shrunk(frame, version)
        prediction = self._run(self._choose_models(frame, small_frame, tier, version, background))

        was_settled = background.is_settled
        self._seen_by_base = None if was_settled else prediction.found.above(THRESHOLD).boxes
        if not frame.damaged and (upkeep_is_due or not was_settled):
            self._keep_up(background, small_frame, prediction)
        # Boxes that are followed between a slow model's looks can change while the picture doesn't.
        is_followed = self._pacer and self._pacer.is_standing_in
        if not is_followed:
            prediction = replace(prediction, looked_at=frame.time)
        repeated = prediction if was_settled and not is_followed else None
        self._latest = _Latest(frame.time, glimpse, conditions, repeated, seconds)
        return prediction

    def _background_for(self, frame: Frame) -> Background:
        """After a disturbance: an earlier one that fits again, or one matched to the frame, or else a new one."""
        current, former = self._background, self._former_background
        fitting = current if current and current.fits(view.shrunk(frame)) else None
        if fitting and fitting.is_settled:
            return fitting
        self._known_views = {}
        # Most disturbances pass, like headlights or a lorry, and what had been learned before them is still true.
        if current and current.observations >= (_PROVEN if former else SETTLED):
            self._former_background = current
        if former and former.fits(view.shrunk(frame)):
            return former
        remembered = self._former_background
        matched = remembered.matched_to(resized_within(frame, BACKGROUND_SIDE)) if remembered else None
        return matched or fitting or Background(frame.image)

    def _choose_models(
        self, frame: Frame, small_frame: Frame, tier: Tier, version: LoadedVersion | None, background: Background
    ) -> Inference:
        """The base serves, unless the background is settled and shows a view that the version knows."""
        if tier is Tier.CANDIDATE:
            return Inference(frame, version, (), small_frame, background.image)
        if not background.is_settled:
            return Inference(frame)
        if version is None:
            return Inference(frame, background=background.image)
        if version not in self._known_views:
            self._known_views[version] = view.recognise(background.thumbnail, version.views)
        known = self._known_views[version]
        if known is None or (known.is_other_light and not version.policy.in_other_light):
            return Inference(frame, background=background.image)
        position = known.position
        if self._seen_by_base is not None:
            # Whoever stood still while the background was learned is in it, and the version would miss them.
            background.take_out(self._seen_by_base, frame.size, version.views[position])
        best = self.versions.get(Tier.BEST)
        fused = best.policy.views[position] if best and best.detector is version.detector else ()
        helps_base = tuple(policy.share > 0 and version.method in CHEAP for policy in fused)
        policies = version.policy.views[position]
        return Inference(frame, version, policies, small_frame, background.image, helps_base, known.gain)

    def _run(self, inference: Inference) -> Prediction:
        prediction = self._pacer.run(inference) if self._pacer else inference.run(self._base)
        return replace(prediction, found=self.corrections.allow(inference.frame, prediction.found))

    def _keep_up(self, background: Background, frame: Frame, prediction: Prediction) -> None:
        """It follows a change at two observations a second, however long nothing had moved."""
        seconds = np.clip(frame.time - self._upkept_at, 1, _STILL_SECONDS) if self._was_still else 1
        pace = round(2 * seconds) if background.is_settled else 1
        background.update(
            resized_within(frame, BACKGROUND_SIDE), frame.size, prediction.found.above(KEPT_OUT).boxes, pace
        )
        self._upkept_at, self._was_still = frame.time, False
        if background.observations % SETTLED == 0:
            self._known_views = {}


def _shrunk(frame: Frame, version: LoadedVersion | None) -> Frame:
    """To a specialist's input size, if that is smaller. The background is then kept at that size too."""
    if version and isinstance(version.detector, Specialist) and version.detector.size < size_of(frame.image):
        return replace(frame, image=resized(frame, version.detector.size))
    return frame
