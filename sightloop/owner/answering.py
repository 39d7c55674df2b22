"""What answers a camera's frames, and its held-out score. Every display leads with this."""

from dataclasses import dataclass

from sightloop.core.deployment import version_name
from sightloop.core.live_version import LiveVersion, Obstacle, answering_version
from sightloop.core.tiers import Tier
from sightloop.evaluation.current_labels import CurrentLabels
from sightloop.serving.loading import wanted_policies
from sightloop.storage.activity import read_live_version, read_tier
from sightloop.storage.controls import read_corrections
from sightloop.storage.history import History
from sightloop.storage.integrity import is_whole
from sightloop.storage.run import Camera, Run
from sightloop.storage.scores import TierScore, read_scores
from sightloop.storage.versions import ModelStore
from sightloop.stream.transport import is_listening

_OBSTACLES = {
    Obstacle.LOADING: "{} is still being loaded",
    Obstacle.DAMAGED: "{} is damaged",
    Obstacle.UNKNOWN_VIEW: "{} doesn't know the view that the camera shows",
}
_SEARCHED_SWAPS = 100


@dataclass(frozen=True)
class Answering:
    """What answers a camera's live frames, or last did."""

    tier: Tier
    version: int
    """0 is the base."""
    ap50: float | None
    """On the held-out clip. None until it has been measured with the present labels and corrections."""
    wanted: int
    """The version that should answer."""
    because: str | None
    """Why it doesn't, if it doesn't."""


def read_answering(run: Run, camera: Camera, labels: CurrentLabels | None = None) -> Answering:
    """It has a score only if `labels` are given."""
    tier = read_tier(run, camera)
    live = _live_version(run, camera, tier)
    because = _OBSTACLES[live.obstacle].format(version_name(live.wanted)) if live.obstacle else None
    score = current_score(run, camera, labels, tier, live.answering)
    return Answering(tier, live.answering, score.ap50 if score else None, live.wanted, because)


def current_score(run: Run, camera: Camera, labels: CurrentLabels | None, tier: Tier, version: int) -> TierScore | None:
    """Of a version as it last served a tier. None if it hasn't been measured since labels or corrections changed."""
    if labels is None or tier is Tier.CANDIDATE:
        return None
    swaps = History(run, camera).swaps(_SEARCHED_SWAPS)
    if tier is Tier.BASE:
        tier, swaps = Tier.BEST, swaps[:1]
    policies = {swap.id: swap.deployment.policy(tier) for swap in swaps}
    served = [swap for swap in reversed(swaps) if answering_version(policies[swap.id]) == version]
    # An entry that brings back a policy has that policy's score.
    alike = [swap for swap in served if policies[swap.id] == policies[served[0].id]]
    scores, corrections = read_scores(run, alike, labels.key), read_corrections(run, camera).key
    for swap in alike:
        stored = scores.get((swap.id, tier))
        if stored and stored.key.corrections == corrections:
            return stored.score
    return None


def _live_version(run: Run, camera: Camera, tier: Tier) -> LiveVersion:
    """As the camera's process has reported it. If that is out of date, as it would be if it started now."""
    expected = _from_stored_versions(run, camera, tier)
    record = read_live_version(run, camera)
    if record is None or record.live.wanted != expected.wanted or record.live == expected:
        return expected
    # A camera that isn't watched still shows the view that it last did.
    is_lasting = record.live.obstacle is Obstacle.UNKNOWN_VIEW and expected.obstacle is None
    return record.live if is_lasting or is_listening(record.supervisor) else expected


def _from_stored_versions(run: Run, camera: Camera, tier: Tier) -> LiveVersion:
    if tier is Tier.BASE:
        return LiveVersion(0, 0)
    store, policy = ModelStore(run, camera), History(run, camera).serving().policy(tier)
    wanted = max(store.versions(), default=0) if tier is Tier.CANDIDATE else answering_version(policy)
    if is_whole(store, wanted):
        return LiveVersion(wanted, wanted)
    whole = (each for each in wanted_policies(run, camera, tier) if is_whole(store, each.version))
    return LiveVersion(wanted, next(map(answering_version, whole), 0), Obstacle.DAMAGED)
