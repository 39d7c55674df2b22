"""Deciding what serves each tier, from trials on recent video that no model in the contest was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sightloop.adapter.gate.trial import Evidence, Trial
from sightloop.core.deployment import ClassPolicy, Deployment, TierPolicy
from sightloop.core.tiers import Tier
from sightloop.serving import view

_NOISE = 1.0
_HIDDEN = 5.0
"""Points of error that any model is taken to share with the labels, where no trial can show it."""
_LABEL_BIAS = 4.0
"""The labels are made from the base's boxes, which flatters it. A model this close behind it counts as its equal."""


@dataclass(frozen=True, eq=False)
class TestedVersion:
    version: int
    cheap: bool
    """Whether it costs far less to run than the base."""
    views: np.ndarray
    classes: int
    trial: Trial

    def policy(self, tier: Tier, earned: Sequence[Sequence[ClassPolicy] | None] = ()) -> TierPolicy:
        """What it deserves. `earned` is by view: a class keeps that without evidence, or else stays with the base."""

        def term(place: int, class_id: int) -> ClassPolicy:
            before = terms[class_id] if earned and (terms := earned[place]) else ClassPolicy()
            if evidence := self.trial.evidence.get((place, class_id)):
                return self._term(tier, evidence)
            return ClassPolicy() if (place, class_id) in self.trial.false_alarm_cases else before

        places, classes = range(len(self.views)), range(self.classes)
        return TierPolicy(self.version, tuple(tuple(term(place, each) for each in classes) for place in places))

    def lead(self, tier: Tier | None = None) -> float:
        """Over the base: of what it would serve in a tier, or else of the version alone."""
        leads = [
            each.mixes.get(self._term(tier, each).share if tier else 1, each.base).ap50 - each.base.ap50
            for each in self.trial.evidence.values()
        ]
        return float(np.mean(leads)) if leads else -np.inf

    def _term(self, tier: Tier, evidence: Evidence) -> ClassPolicy:
        share = _share(evidence)
        if tier is Tier.FAST:
            share = float(share > 0 and evidence.alone.ap50 >= evidence.base.ap50 - _LABEL_BIAS * self.cheap)
        return ClassPolicy(share, evidence.mixes.get(share, evidence.base).threshold)


def _share(evidence: Evidence) -> float:
    """Of the shares that tie for best, the nearest to weighing each side by the inverse of its error."""
    base, alone = evidence.base.ap50, evidence.alone.ap50
    # Fused with the labels' own source, even a useless model ties with the base.
    if alone <= base / 2:
        return 0.0
    bar = max(base, max(mix.ap50 for mix in evidence.mixes.values()) - _NOISE)
    passing = [share for share, mix in evidence.mixes.items() if mix.ap50 >= bar]
    ideal = (100 - base + _HIDDEN) / (200 - base - alone + 2 * _HIDDEN)
    return min(passing, key=lambda share: abs(share - ideal), default=0.0)


def decide(candidate: TestedVersion | None, serving: Deployment, incumbents: Sequence[TestedVersion]) -> Deployment:
    """What serves next. The incumbents are on trial too, even when there is no candidate."""
    holders = {each.version: each for each in incumbents}
    best, fast = (
        _contest(tier, candidate, serving.policy(tier), holders.get(serving.policy(tier).version))
        for tier in (Tier.BEST, Tier.FAST)
    )
    if not best.used:
        best = TierPolicy()
    if not fast.used and fast.version != best.version:
        fast = candidate.policy(Tier.FAST) if candidate and candidate.version == best.version else TierPolicy()
    return Deployment(best, fast)


def _contest(
    tier: Tier, candidate: TestedVersion | None, policy: TierPolicy, holder: TestedVersion | None
) -> TierPolicy:
    kept = holder.policy(tier, policy.terms) if holder else TierPolicy()
    # Thresholds wander a little from trial to trial, which is no reason for a swap.
    if kept.shares == policy.shares:
        kept = policy
    if not candidate or not candidate.policy(tier).used:
        return kept
    if not holder or not kept.used:
        return candidate.policy(tier)
    if candidate.cheap != holder.cheap:
        wins = candidate.cheap if tier is Tier.FAST else candidate.lead(tier) > holder.lead(tier) + _NOISE
        return candidate.policy(tier) if wins else kept
    # A tie goes to the candidate, which went on from the holder and has seen more. So it also keeps the holder's
    # terms in views that the trial didn't show, as the day's when it is tried at night.
    places = (view.find_view(each, holder.views) for each in candidate.views)
    earned = [None if place is None else kept.terms[place] for place in places]
    return candidate.policy(tier, earned) if candidate.lead() >= holder.lead() - _NOISE else kept


def estimate(deployment: Deployment, tested_versions: Sequence[TestedVersion]) -> tuple[float, float] | None:
    """The AP50 on mined labels of the base, and of the `best` tier. None if no trial met enough objects."""
    tried = [each for each in tested_versions if each.trial.evidence]
    serving = [each for each in tried if each.version == deployment.best.version]
    if not (serving if deployment.best.version else tried):
        return None
    base = float(np.mean([each.base.ap50 for each in (serving or tried)[0].trial.evidence.values()]))
    return round(base, 1), round(base + (serving[0].lead(Tier.BEST) if serving else 0), 1)


def explain(version: int, before: Deployment, after: Deployment, tested_versions: Sequence[TestedVersion]) -> str:
    seated = {after.best.version, after.fast.version}
    if version in seated:
        outcome = f"v{version} promoted"
    elif lost := {before.best.version, before.fast.version} - seated - {0}:
        outcome = f"v{max(lost)} rolled back"
    elif any(each.version == version for each in tested_versions):
        outcome = f"v{version} refused"
    else:
        return ""
    figures = "; ".join(f"v{each.version} {each.trial}" for each in tested_versions)
    return f"{outcome}. AP50 on mined labels: {figures}" if figures else outcome
