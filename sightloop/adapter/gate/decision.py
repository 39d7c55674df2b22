"""Deciding what serves each tier, from trials on recent video that no model in the contest was trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sightloop.adapter.gate.trial import Case, Evidence, Trial
from sightloop.core.deployment import ClassPolicy, Deployment, TierPolicy
from sightloop.core.tiers import Tier
from sightloop.core.verdict import Outcome, Verdict
from sightloop.serving import view

_TIE_POINTS = 1.0
"""Points of AP50 within which two models tie."""
_HIDDEN_ERROR = 5.0
"""Points of error that any model is taken to share with the labels, where no trial can show it."""
_LABEL_BIAS = 4.0
"""The labels are made from the base's boxes, which flatters it. A model this close behind it counts as its equal."""


@dataclass(frozen=True, eq=False)
class ScoredVersion:
    version: int
    cheap: bool
    """Whether it costs far less to run than the base."""
    views: np.ndarray
    """Thumbnails of the backgrounds that it was trained on."""
    classes: int
    trial: Trial

    def policy(self, tier: Tier, inherited: Mapping[int, Sequence[ClassPolicy]] | None = None) -> TierPolicy:
        """How it has earned to serve. Where the trial shows nothing, a view keeps its `inherited` policies."""
        views = []
        for place in range(len(self.views)):
            before = (inherited or {}).get(place, [ClassPolicy()] * self.classes)
            views.append(tuple(self._class_policy(tier, (place, each), before[each]) for each in range(self.classes)))
        return TierPolicy(self.version, tuple(views))

    def gain_over_base(self, tier: Tier | None = None) -> float:
        """AP50 on mined labels of what it would serve in a tier, or else of the version alone, less the base's."""
        gains = []
        for evidence in self.trial.evidence.values():
            served = evidence.with_share(self._share(tier, evidence)) if tier else evidence.alone
            gains.append(served.ap50 - evidence.base.ap50)
        return float(np.mean(gains)) if gains else -np.inf

    def _class_policy(self, tier: Tier, case: Case, before: ClassPolicy) -> ClassPolicy:
        if evidence := self.trial.evidence.get(case):
            share = self._share(tier, evidence)
            return ClassPolicy(share, evidence.with_share(share).threshold)
        return ClassPolicy() if case in self.trial.false_alarm_cases else before

    def _share(self, tier: Tier, evidence: Evidence) -> float:
        """The version's weight beside the base. `fast` takes one or the other."""
        share = _best_share(evidence)
        if tier is not Tier.FAST:
            return share
        allowance = _LABEL_BIAS if self.cheap else 0
        return float(share > 0 and evidence.alone.ap50 >= evidence.base.ap50 - allowance)


def _best_share(evidence: Evidence) -> float:
    """Of the shares that tie for best, the nearest to weighing each side by the inverse of its error."""
    # Fused with the labels' own source, even a useless model ties with the base.
    if evidence.alone.ap50 <= evidence.base.ap50 / 2:
        return 0.0
    bar = max(evidence.base.ap50, evidence.best_ap50 - _TIE_POINTS)
    passing = [share for share, mix in evidence.mixes.items() if mix.ap50 >= bar]
    base_error, own_error = (100 - each.ap50 + _HIDDEN_ERROR for each in (evidence.base, evidence.alone))
    ideal = base_error / (base_error + own_error)
    return min(passing, key=lambda share: abs(share - ideal), default=0.0)


def decide(candidate: ScoredVersion | None, serving: Deployment, incumbents: Sequence[ScoredVersion]) -> Deployment:
    """What serves next. The incumbents are on trial too, even when there is no candidate."""
    by_version = {each.version: each for each in incumbents}
    best = _decide_tier(Tier.BEST, candidate, serving.best, by_version.get(serving.best.version))
    fast = _decide_tier(Tier.FAST, candidate, serving.fast, by_version.get(serving.fast.version))
    if not best.used:
        best = TierPolicy()
    # A `fast` that is left to the base is calibrated in the views of the version that serves `best`.
    if not fast.used and fast.version != best.version:
        fast = candidate.policy(Tier.FAST) if candidate and candidate.version == best.version else TierPolicy()
    return Deployment(best, fast)


def _decide_tier(
    tier: Tier, candidate: ScoredVersion | None, serving: TierPolicy, incumbent: ScoredVersion | None
) -> TierPolicy:
    kept = incumbent.policy(tier, dict(enumerate(serving.views))) if incumbent else TierPolicy()
    # Thresholds wander a little from trial to trial, which is no reason for a swap.
    if kept.shares == serving.shares:
        kept = serving
    if not candidate or not candidate.policy(tier).used:
        return kept
    if not incumbent or not kept.used:
        return candidate.policy(tier)
    if candidate.cheap != incumbent.cheap:
        is_better = candidate.gain_over_base(tier) > incumbent.gain_over_base(tier) + _TIE_POINTS
        wins = candidate.cheap if tier is Tier.FAST else is_better
        return candidate.policy(tier) if wins else kept
    if candidate.gain_over_base() < incumbent.gain_over_base() - _TIE_POINTS:
        return kept
    # A tie goes to the candidate, which went on from the incumbent and has seen more. So it also keeps the
    # incumbent's policies in views that the trial didn't show, as the day's when it is tried at night.
    old_places = [view.find_view(each, incumbent.views) for each in candidate.views]
    return candidate.policy(tier, {new: kept.views[old] for new, old in enumerate(old_places) if old is not None})


def estimate(deployment: Deployment, scored: Sequence[ScoredVersion]) -> tuple[float, float] | None:
    """The AP50 on mined labels of the base, and of the `best` tier. None if no trial met enough objects."""
    version = deployment.best.version
    for each in scored:
        if each.trial.evidence and version in (0, each.version):
            base = float(np.mean([evidence.base.ap50 for evidence in each.trial.evidence.values()]))
            gain = each.gain_over_base(Tier.BEST) if version else 0
            return round(base, 1), round(base + gain, 1)
    return None


def explain(version: int, before: Deployment, after: Deployment, scored: Sequence[ScoredVersion]) -> Verdict | None:
    """For the round that was to make that version. None if it made none, and nothing was rolled back."""
    trials, lost = tuple(each.trial.scores(each.version) for each in scored), before.versions - after.versions
    if version in after.versions:
        return Verdict(Outcome.PROMOTED, version, trials=trials)
    if lost:
        return Verdict(Outcome.ROLLED_BACK, max(lost), trials=trials)
    if any(each.version == version for each in scored):
        return Verdict(Outcome.REFUSED, version, trials=trials)
    return None
