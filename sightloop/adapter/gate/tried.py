"""A version's answers in each view's trial, and how it scores there under any policy."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sightloop.adapter.gate.measure import Gain, Measure, Scorer
from sightloop.adapter.gate.trial import Trial, frame_of
from sightloop.core.deployment import ClassPolicy, TierPolicy
from sightloop.core.pictures import decompress
from sightloop.core.types import Detections
from sightloop.models.trained import CHEAP
from sightloop.serving import view
from sightloop.serving.inference import LoadedVersion, combine


@dataclass(frozen=True)
class Case:
    """One class in one view's trial."""

    trial: Trial
    class_id: int

    @property
    def scorer(self) -> Scorer:
        return self.trial.scorers[self.class_id]

    @property
    def base(self) -> Measure:
        return self.trial.base[self.class_id]

    @property
    def has_evidence(self) -> bool:
        return self.trial.has_evidence(self.class_id)


class TriedVersion:
    def __init__(self, version: LoadedVersion, trials: Sequence[Trial], heartbeat: Callable[[], object]) -> None:
        """It is run in the views that it knows, in whatever light, since it serves no other."""
        self.number, self.method, self.views = version.policy.version, version.method, version.views
        self.is_cheap = version.method in CHEAP
        self._version, self._heartbeat = version, heartbeat
        self._known = {trial: known for trial in trials if (known := view.recognise(trial.thumbnail, self.views))}
        self._answers = {trial: list(self._detect(trial)) for trial in self._known}
        self._measures: dict[tuple[Case, ClassPolicy], Measure] = {}

    def cases(self, in_other_light: bool = False) -> list[Case]:
        """Those in the light of one of its views, or else the others. The most recent view comes first."""
        trials = [trial for trial, known in self._known.items() if known.is_other_light == in_other_light]
        return [Case(trial, class_id) for trial in trials for class_id in range(len(trial.scorers))]

    def positions(self, case: Case) -> list[int]:
        """Of those of its views that the case speaks for. A trial in a light between two of them speaks for both."""
        thumbnail = case.trial.thumbnail
        return [at for at, known in enumerate(self.views) if view.find_view(thumbnail, [known]) is not None]

    def policy_in(self, case: Case, policy: TierPolicy) -> ClassPolicy:
        known = self._known.get(case.trial)
        if known is None or (known.is_other_light and not policy.in_other_light):
            return ClassPolicy()
        return policy.views[known.position][case.class_id] if policy.views else ClassPolicy(1)

    def measure(self, case: Case, policy: ClassPolicy) -> Measure:
        """Of what would be served."""
        if not policy.share:
            return case.base
        if (case, policy) not in self._measures:
            self._measures[case, policy] = self._measure(case, policy, self._answers[case.trial])
        return self._measures[case, policy]

    def gain(self, case: Case, policy: ClassPolicy) -> Gain:
        return case.scorer.gain_over_base(self.measure(case, policy), case.base, policy.share)

    def ap50_in_grey(self, case: Case) -> float:
        """By itself, with the colour taken out of the trial's pictures."""
        return self._measure(case, ClassPolicy(1), list(self._detect(case.trial, _without_colour))).ap50

    def _measure(self, case: Case, policy: ClassPolicy, answers: Sequence[Detections]) -> Measure:
        served, wanted = [], [case.class_id]
        for frame, own in zip(case.trial.frames, answers, strict=True):
            served.append(
                combine(frame.generic.of_classes(wanted), own.of_classes(wanted), [policy], frame.example.size)
            )
        return case.scorer.measure(served)

    def _detect(self, trial: Trial, change: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Iterator[Detections]:
        background_of = functools.lru_cache(1)(lambda jpeg: change(decompress(jpeg)))
        for each in trial.frames:
            self._heartbeat()
            frame = frame_of(each.example)
            frame = replace(frame, image=change(frame.image))
            yield self._version.detect(frame, background_of(each.background), self._known[trial].gain)


def _without_colour(image: np.ndarray) -> np.ndarray:
    return cv2.merge([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)] * 3)
