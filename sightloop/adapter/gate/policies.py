"""How a version has earned to serve beside the base, or in its place, in each view and class."""

from copy import replace

from sightloop.adapter.gate.tried import Case, TriedVersion
from sightloop.core.deployment import ClassPolicy, TierPolicy
from sightloop.core.tiers import Tier

SHARES = (0.25, 0.5, 0.75, 1.0)
"""The weights at which a version is tried in a fusion with the base."""
MOST_LOSS = 3.0
"""Points of AP50 that may be given up for a far cheaper model, its uncertainty included."""
_TIE_POINTS = 1.0
"""Points of AP50 within which two fusions tie."""
_HIDDEN_ERROR = 5.0
"""Points of error that any model is taken to share with the labels, where no trial can show it."""
_MOST_LOSS_IN_GREY = 8.0
_SPARE_FALSE_ALARMS, _SPARE_SHARE = 5, 0.1
"""Beyond the base's: so many in a trial, or that share of its frames and boxes."""
_BASE, ALONE = ClassPolicy(), ClassPolicy(1)


def earned_policy(version: TriedVersion, tier: Tier, classes: int, held: TierPolicy | None = None) -> TierPolicy:
    """A serving version keeps what it has `held` until a trial speaks against that. A new one starts with nothing."""
    if held and not held.views:  # The owner has chosen it, to serve by itself.
        held = replace(held, views=((ALONE,) * classes,) * len(version.views))
    views = [list(policies) for policies in held.views] if held else [[_BASE] * classes for _ in version.views]
    for case in reversed(version.cases()):
        for position in version.positions(case):
            current = views[position][case.class_id]
            renewed = _renewed(version, case, tier, current)
            # The base's threshold wanders a little from trial to trial, which is no reason for a swap.
            if renewed.share or current.share or not held:
                views[position][case.class_id] = renewed
    policy = TierPolicy(version.number, tuple(map(tuple, views)), in_other_light=True)
    may_bear = held.in_other_light if held else _bears_grey(version)
    others = version.cases(in_other_light=True)
    fails_in_other_light = any(has_failed(version, case, version.policy_in(case, policy)) for case in others)
    return replace(policy, in_other_light=may_bear and not fails_in_other_light)


def has_failed(version: TriedVersion, case: Case, policy: ClassPolicy) -> bool:
    """Whether serving so is clearly worse than the base."""
    if not policy.share:
        return False
    if raises_false_alarms(version, case, policy):
        return True
    if not case.has_evidence:
        return False
    gain = version.gain(case, policy)
    # With a small share beside the base, even a useless version ties with it.
    is_useless = version.measure(case, ALONE).ap50 <= case.base.ap50 / 2
    return is_useless or (gain.points < -MOST_LOSS and gain.most < 0)


def raises_false_alarms(version: TriedVersion, case: Case, policy: ClassPolicy) -> bool:
    """Many more than the base at its own threshold, with no more objects to show for them. An empty scene shows it."""
    (right, wrong), (base_right, base_wrong) = version.measure(case, policy).counts(), case.base.counts()
    spare = max(_SPARE_FALSE_ALARMS, _SPARE_SHARE * (case.scorer.frames + case.scorer.boxes))
    return wrong - base_wrong > max(right - base_right, 0) + spare


def _renewed(version: TriedVersion, case: Case, tier: Tier, current: ClassPolicy) -> ClassPolicy:
    if current.share and not has_failed(version, case, current):
        return current
    return _earned(version, case, tier) if case.has_evidence else _BASE


def _earned(version: TriedVersion, case: Case, tier: Tier) -> ClassPolicy:
    alone = _calibrated(version, case, ALONE)
    allowance = MOST_LOSS if version.is_cheap else 0
    stands_alone = version.gain(case, alone).least > -allowance and not has_failed(version, case, alone)
    fallback = alone if stands_alone else ClassPolicy(0, case.base.best_threshold())
    if tier is Tier.FAST:
        return fallback
    # `best` reports all that `fast` does. Of a version that can't stand alone, it takes only the surer half on trust.
    sure = alone.threshold if stands_alone else round((1 + alone.threshold) / 2, 3)
    mixes = [_calibrated(version, case, ClassPolicy(share, sure_score=sure)) for share in SHARES[:-1]] + [alone]
    passing = [mix for mix in mixes if _passes(version, case, mix, stands_alone)]
    return _best_mix(version, case, passing) if passing else fallback


def _passes(version: TriedVersion, case: Case, mix: ClassPolicy, stands_alone: bool) -> bool:
    """The least share needs only to be harmless: labels made of the base's boxes hardly show what it adds to them."""
    gain = version.gain(case, mix)
    is_harmless = gain.least > -_TIE_POINTS or (stands_alone and gain.points >= 0)
    return (gain.least > 0 or (is_harmless and mix.share == SHARES[0])) and not has_failed(version, case, mix)


def _best_mix(version: TriedVersion, case: Case, mixes: list[ClassPolicy]) -> ClassPolicy:
    """Of those that tie for best, the nearest to weighing each side by the inverse of its error, squared.

    Between equals that is a quarter for the version, which has learned the labels' habits and is flattered by them.
    """
    base_error, own_error = (100 - each.ap50 + _HIDDEN_ERROR for each in (case.base, version.measure(case, ALONE)))
    ideal = (base_error / (base_error + own_error)) ** 2
    # A point's lead on a few objects is no reason to leave most of the weight with a far worse base.
    mixes = [mix for mix in mixes if mix.share >= ideal / 2] or mixes
    top = max(version.measure(case, mix).ap50 for mix in mixes)
    ties = [mix for mix in mixes if version.measure(case, mix).ap50 >= top - _TIE_POINTS]
    return min(ties, key=lambda mix: abs(mix.share - ideal))


def _calibrated(version: TriedVersion, case: Case, policy: ClassPolicy) -> ClassPolicy:
    return replace(policy, threshold=version.measure(case, policy).best_threshold())


def _bears_grey(version: TriedVersion) -> bool:
    """Tried only for a cheap version, in its most recent view with enough objects."""
    cases = [case for case in version.cases() if case.has_evidence and version.is_cheap]
    cases = [case for case in cases if case.trial is cases[0].trial]
    losses = [version.measure(case, ALONE).ap50 - version.ap50_in_grey(case) for case in cases]
    return bool(losses) and max(losses) < _MOST_LOSS_IN_GREY
