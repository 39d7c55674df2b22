"""A camera's trained versions, with their scores and the gate's reasons in plain words."""

from collections.abc import Collection, Sequence
from copy import replace
from dataclasses import dataclass

from sightloop.core.live_version import answering_version
from sightloop.core.tiers import Tier
from sightloop.core.verdict import Outcome, Verdict, describe
from sightloop.evaluation.current_labels import current_labels
from sightloop.storage.activity import read_tier
from sightloop.storage.controls import read_corrections
from sightloop.storage.history import History, Swap
from sightloop.storage.integrity import is_whole
from sightloop.storage.rounds import FinishedRound, RoundLog
from sightloop.storage.run import Camera, Run
from sightloop.storage.schema import NO_LIMIT
from sightloop.storage.scores import read_scores
from sightloop.storage.versions import ModelStore

_MOST_STORED_SWAPS = 500
"""The default quota holds the versions of fewer."""


@dataclass(frozen=True)
class Version:
    number: int
    method: str
    verdict: str
    """With the gate's figures."""
    stored: bool
    served: bool
    """Whether it has, and is still stored."""
    serving: bool
    """Whether the deployment has it answer in either tier."""
    damaged: bool
    reason: str
    """The verdict in a sentence or two."""
    time: float | None
    """When it was trained, in Unix time, if that was recorded."""
    ap50: float | None
    """Held out, as it last served the tier that answers frames, or else the other tier."""


def versions_of(run: Run, camera: Camera, most: int = NO_LIMIT) -> list[Version]:
    """Newest first: those of the latest `most` rounds, and all that are stored."""
    store, history = ModelStore(run, camera), History(run, camera)
    stored, swaps = set(store.versions()), history.swaps(_MOST_STORED_SWAPS)
    served = {version for swap in swaps for version in _answering_in(swap)}
    serving = _answering_in(swaps[-1]) if swaps else set()
    withdrawn = {swap.verdict.version for swap in swaps if swap.verdict.outcome is Outcome.ROLLED_BACK}
    scores = _heldout_scores(run, camera, swaps)

    versions = []
    for round in RoundLog(run, camera).finished(most, also=stored):
        number, verdict = round.number, _own_verdict(round)
        if verdict.outcome is not Outcome.NOT_TRAINED:
            version = Version(
                number=number,
                method=round.method,
                verdict=describe(verdict),
                stored=number in stored,
                served=number in served and number in stored,
                serving=number in serving,
                damaged=number in stored and not is_whole(store, number),
                reason=_plain_reason(verdict, served, withdrawn),
                time=round.time,
                ap50=scores.get(number),
            )
            versions.append(version)
    return versions


def _answering_in(swap: Swap) -> set[int]:
    return {answering_version(swap.deployment.best), answering_version(swap.deployment.fast)}


def _heldout_scores(run: Run, camera: Camera, swaps: Sequence[Swap]) -> dict[int, float]:
    """By version. One from before the latest correction counts only if it can't be measured again."""
    labels, store = current_labels(run, camera), ModelStore(run, camera)
    if labels is None:
        return {}
    stored, corrections = read_scores(run, swaps, labels.key), read_corrections(run, camera).key
    tiers = (Tier.BEST, Tier.FAST) if read_tier(run, camera) is Tier.FAST else (Tier.FAST, Tier.BEST)
    scores = {}
    for tier in tiers:  # What comes later takes the place of what came before.
        for swap in swaps:
            version, found = answering_version(swap.deployment.policy(tier)), stored.get((swap.id, tier))
            if found is None or found.score.ap50 is None:
                continue
            if found.key.corrections == corrections or labels.origin == "earlier" or not is_whole(store, version):
                scores[version] = found.score.ap50
    return scores


def _own_verdict(round: FinishedRound) -> Verdict:
    """A round's verdict is about an older version if it withdrew one, or if several came from another machine."""
    verdict = round.verdict
    if verdict.outcome is Outcome.ROLLED_BACK:
        was_tried = any(trial.version == round.number for trial in verdict.trials)
        outcome = Outcome.REFUSED if was_tried else Outcome.NOT_TRAINED
        return replace(verdict, outcome=outcome, version=round.number, reason="", overruled=False)
    # What the owner overruled then was a change to another version.
    if verdict.outcome in (Outcome.REFUSED, Outcome.UNPROVEN):
        return replace(verdict, version=round.number, overruled=False)
    return replace(verdict, version=round.number)


def _plain_reason(verdict: Verdict, served: Collection[int], withdrawn: Collection[int]) -> str:
    match verdict.outcome:
        case Outcome.PROMOTED if verdict.version in withdrawn:
            return "Passed, and was withdrawn when it failed a later test."
        case Outcome.PROMOTED if verdict.overruled and verdict.version not in served:
            return "Passed, but you had chosen another."
        case Outcome.PROMOTED:
            return "Passed the test on video that it hadn't seen."
        case Outcome.UNPROVEN:
            return "Not shown to be better than what serves. Training goes on from it."
        case Outcome.REFUSED:
            return f"Refused: {verdict.reason or _why_refused(verdict)}."
        case Outcome.FAILED:
            return f"Training failed: {verdict.reason}."
        case Outcome.CHOSEN:
            return "Chosen on the machine that trained it."
        case _:  # Only words were stored, with the figures after the first sentence.
            return describe(verdict).partition(". ")[0] + "."


def _why_refused(verdict: Verdict) -> str:
    own = next((trial for trial in verdict.trials if trial.version == verdict.version), None)
    if own and own.ap50 is None:
        return "it raised false alarms" if own.raises_false_alarms else "too few objects passed by to test it"
    rivals = [trial.version for trial in verdict.trials if trial is not own and trial.ap50]
    if own and own.ap50 and rivals:
        _, fused, base = own.ap50
        if fused > base:
            return f"it did no better than v{max(rivals)}"
    return "it did no better than the base"
