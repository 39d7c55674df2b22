"""The accuracy of what answers a camera's frames, and its curve: held out if there are labels, and else estimated."""

from dataclasses import dataclass
from typing import Literal

from sightloop.core.live_version import answering_version
from sightloop.core.tiers import Tier
from sightloop.core.verdict import Outcome, describe
from sightloop.evaluation.current_labels import CurrentLabels
from sightloop.owner.answering import Answering, current_score
from sightloop.owner.status import SHOWN_SWAPS
from sightloop.storage.history import History, Swap
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Camera, Run
from sightloop.storage.scores import TierScore, read_scores


@dataclass(frozen=True)
class Step:
    """A swap on the curve. Scores are AP50 in percent, and None where they aren't known."""

    seconds: float
    version: int
    reason: str
    score: TierScore
    base: float | None
    other_tier: float | None = None


@dataclass(frozen=True)
class Accuracy:
    origin: Literal["given", "own", "earlier", "estimate"]
    """Of the held-out labels. With none, figures are the gate's own, on mined labels."""
    score: TierScore | None
    """Of what answers frames. None while it is yet to be measured."""
    base: float | None
    curve: list[Step]
    is_provisional: bool = False
    """An estimate that a round which is due will replace."""


@dataclass(frozen=True)
class Estimate:
    """AP50 in percent on mined labels, in one trial."""

    own: float
    base: float


def read_accuracy(run: Run, camera: Camera, answering: Answering, labels: CurrentLabels | None) -> Accuracy:
    swaps = History(run, camera).swaps(SHOWN_SWAPS)
    if answering.tier is Tier.BASE:
        swaps = swaps[:1]
    if labels is None:
        return _estimated(run, camera, answering, swaps)
    return _measured(run, camera, answering, swaps, labels)


def read_estimates(run: Run, camera: Camera, tier: Tier) -> dict[int, Estimate]:
    """By version, from the latest trial that it was in. The base, version 0, is in all."""
    log, estimates = RoundLog(run, camera), {}
    swaps = History(run, camera).swaps(SHOWN_SWAPS)
    promoted = {swap.deployment.best.version for swap in swaps if swap.verdict.outcome is not Outcome.CHOSEN}
    # Older formats kept only these, each of what served `best` after a round.
    for each in log.estimates(SHOWN_SWAPS):
        estimates[0] = Estimate(each.base, each.base)
        if each.version in promoted:
            estimates[each.version] = Estimate(each.best, each.base)

    for finished in reversed(log.finished(SHOWN_SWAPS, also=run.versions(camera))):
        for trial in finished.verdict.trials:
            if trial.ap50:
                alone, fused, base = (round(figure, 1) for figure in trial.ap50)
                estimates[trial.version] = Estimate(fused if tier is Tier.BEST else alone, base)
                estimates[0] = Estimate(base, base)
    return estimates


def _measured(run: Run, camera: Camera, answering: Answering, swaps: list[Swap], labels: CurrentLabels) -> Accuracy:
    tier, other_tier = (Tier.FAST, Tier.BEST) if answering.tier is Tier.FAST else (Tier.BEST, Tier.FAST)
    stored = read_scores(run, swaps, labels.key)

    def score_of(swap: Swap, tier: Tier) -> TierScore:
        return stored[swap.id, tier].score if (swap.id, tier) in stored else TierScore()

    curve = []
    for swap in swaps:
        version, base = answering_version(swap.deployment.policy(tier)), score_of(swaps[0], tier).ap50
        other = score_of(swap, other_tier).ap50
        curve.append(Step(swap.seconds, version, describe(swap.verdict), score_of(swap, tier), base, other))

    score = current_score(run, camera, labels, answering.tier, answering.version)
    base_score = current_score(run, camera, labels, tier, 0)
    return Accuracy(labels.origin, score, base_score.ap50 if base_score else None, curve)


def _estimated(run: Run, camera: Camera, answering: Answering, swaps: list[Swap]) -> Accuracy:
    estimates, curve = read_estimates(run, camera, answering.tier), []
    for swap in swaps:
        version = answering_version(swap.deployment.policy(answering.tier))
        if estimate := estimates.get(version):
            curve.append(Step(swap.seconds, version, describe(swap.verdict), TierScore(estimate.own), estimate.base))

    is_provisional = RoundLog(run, camera).has_waiting_round()
    if estimate := estimates.get(answering.version):
        return Accuracy("estimate", TierScore(estimate.own), estimate.base, curve, is_provisional)
    return Accuracy("estimate", None, None, curve, is_provisional)
