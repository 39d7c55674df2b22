"""Deciding what serves each tier, from trials on video that no version in the contest was trained on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sightloop.adapter.gate.measure import Gain
from sightloop.adapter.gate.policies import ALONE, MOST_LOSS, SHARES, earned_policy, raises_false_alarms
from sightloop.adapter.gate.tried import Case, TriedVersion
from sightloop.core.deployment import ClassPolicy, Deployment, TierPolicy
from sightloop.core.tiers import Tier
from sightloop.core.verdict import Outcome, TrialScores, Verdict
from sightloop.serving import view


@dataclass(frozen=True)
class _Offer:
    """A version, with the policy by which it would serve a tier."""

    version: TriedVersion
    policy: TierPolicy

    def policy_in(self, case: Case) -> ClassPolicy:
        return self.version.policy_in(case, self.policy)


def decide(
    candidate: TriedVersion | None, serving: Deployment, incumbents: Sequence[TriedVersion], classes: int
) -> Deployment:
    """What serves next. The incumbents are on trial too, even when there is no candidate."""
    by_number, chosen = {each.number: each for each in incumbents}, {}
    for tier in Tier.BEST, Tier.FAST:
        held = serving.policy(tier)
        incumbent = by_number.get(held.version)
        kept = _Offer(incumbent, earned_policy(incumbent, tier, classes, held)) if incumbent else None
        offer = _Offer(candidate, earned_policy(candidate, tier, classes)) if candidate else None
        winner = offer if offer and _replaces(offer, kept, tier) else kept
        chosen[tier] = winner.policy if winner else TierPolicy()
    best, fast = chosen[Tier.BEST], chosen[Tier.FAST]
    if not best.used:
        best = TierPolicy()
    # A `fast` that is left to the base is calibrated in the views of the version that serves `best`.
    if not fast.used and fast.version != best.version:
        is_new = candidate and candidate.number == best.version
        fast = earned_policy(candidate, Tier.FAST, classes) if candidate and is_new else TierPolicy()
    return Deployment(best, fast)


def _replaces(offer: _Offer, kept: _Offer | None, tier: Tier) -> bool:
    if not offer.policy.used:
        return False
    if kept is None or not kept.policy.used:
        return True
    new, old = offer.version, kept.version
    if tier is Tier.FAST and new.is_cheap != old.is_cheap:
        return new.is_cheap
    if _serves_untried(kept, new):
        return False
    cases = _with_evidence(new, old)
    served = [_gain(case, new, offer.policy_in(case), old, kept.policy_in(case)) for case in cases]
    if any(gain.least < -MOST_LOSS for gain in served):
        return False
    if new.method != old.method:
        return _pooled(served).least > 0
    # Beside the base, two versions differ little. What tells them apart is how each does by itself.
    takes_on_more = any(offer.policy_in(case).share and not kept.policy_in(case).share for case in cases)
    gives_up_some = any(kept.policy_in(case).share and not offer.policy_in(case).share for case in cases)
    return (takes_on_more and not gives_up_some) or _gain_alone(new, old).least > 0


def _serves_untried(kept: _Offer, candidate: TriedVersion) -> bool:
    """Whether it serves a view and class in which no trial can compare the two, as the day when only night is on trial.

    A view that the candidate doesn't know has left the buffer, and is given up.
    """
    cases = _with_evidence(kept.version)
    tried = {(position, case.class_id) for case in cases for position in kept.version.positions(case)}
    for position, (thumbnail, policies) in enumerate(zip(kept.version.views, kept.policy.views, strict=True)):
        served = {(position, class_id) for class_id, policy in enumerate(policies) if policy.share}
        if served - tried and view.find_view(thumbnail, candidate.views) is not None:
            return True
    return False


def is_progress(candidate: TriedVersion, rivals: Sequence[TriedVersion]) -> bool:
    """Whether training should go on from a candidate that doesn't serve: it must not be worse than those before it."""
    if any(raises_false_alarms(candidate, case, ALONE) for case in candidate.cases() if not case.has_evidence):
        return False
    finds_objects = any(candidate.measure(case, ALONE).ap50 for case in _with_evidence(candidate))
    alike = [rival for rival in rivals if rival.method == candidate.method]
    return finds_objects and all(_gain_alone(candidate, rival).most >= 0 for rival in alike)


def _with_evidence(*versions: TriedVersion) -> list[Case]:
    """The cases with enough objects, in a view that any of them knows."""
    return list(dict.fromkeys(case for version in versions for case in version.cases() if case.has_evidence))


def _gain_alone(new: TriedVersion, old: TriedVersion) -> Gain:
    shared = [case for case in _with_evidence(new) if case in old.cases()]
    return _pooled([_gain(case, new, ALONE, old, ALONE) for case in shared])


def _gain(case: Case, new: TriedVersion, policy: ClassPolicy, old: TriedVersion, old_policy: ClassPolicy) -> Gain:
    if not policy.share and not old_policy.share:
        return Gain(0, 0)
    measures = new.measure(case, policy), old.measure(case, old_policy)
    if policy.share and old_policy.share:
        return case.scorer.gain_over_version(*measures)
    return case.scorer.gain_over_base(*measures, max(policy.share, old_policy.share))


def _pooled(gains: Sequence[Gain]) -> Gain:
    """Their mean."""
    count = max(len(gains), 1)
    return Gain(sum(each.points for each in gains) / count, math.hypot(*(each.uncertainty for each in gains)) / count)


def estimate(deployment: Deployment, tried: Sequence[TriedVersion]) -> tuple[float, float] | None:
    """The AP50 on mined labels of the base, and of the `best` tier. None if no trial met enough objects."""
    best = deployment.best
    for version in tried:
        if (cases := _with_evidence(version)) and best.version in (0, version.number):
            policies = [version.policy_in(case, best) if best.version else ClassPolicy() for case in cases]
            served = [version.measure(case, policy).ap50 for case, policy in zip(cases, policies, strict=True)]
            return round(float(np.mean([case.base.ap50 for case in cases])), 1), round(float(np.mean(served)), 1)
    return None


def explain(version: int, before: Deployment, after: Deployment, tried: Sequence[TriedVersion]) -> Verdict | None:
    """For the round that was to make that version. None if it made none, and nothing was rolled back."""
    trials, lost = tuple(map(_scores, tried)), before.versions - after.versions
    if version in after.versions:
        return Verdict(Outcome.PROMOTED, version, trials=trials)
    if lost:
        return Verdict(Outcome.ROLLED_BACK, max(lost), trials=trials)
    if candidate := next((each for each in tried if each.number == version), None):
        is_kept = is_progress(candidate, [each for each in tried if each is not candidate])
        return Verdict(Outcome.UNPROVEN if is_kept else Outcome.REFUSED, version, trials=trials)
    return None


def _scores(version: TriedVersion) -> TrialScores:
    """Averaged over the views and classes."""
    rows = []
    for case in _with_evidence(version):
        mixes = [version.measure(case, ClassPolicy(share)).ap50 for share in SHARES]
        rows.append((mixes[-1], max(mixes), case.base.ap50))
    ap50 = tuple(np.mean(rows, axis=0).round(1).tolist()) if rows else None
    return TrialScores(version.number, ap50, any(raises_false_alarms(version, case, ALONE) for case in version.cases()))
