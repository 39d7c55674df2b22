"""Getting what a run has stored ready to serve."""

from collections.abc import Callable, Mapping

from sightloop.core.deployment import TierPolicy
from sightloop.core.tiers import Tier
from sightloop.core.types import Checkpoint
from sightloop.models.detector import Detector
from sightloop.models.trained import load_detector
from sightloop.serving.predictor import Adapted
from sightloop.storage.checkpoints import DamagedCheckpoint
from sightloop.storage.history import History
from sightloop.storage.run import Camera, Run
from sightloop.storage.versions import ModelStore

Loader = Callable[[int, Checkpoint], Detector]
"""Makes a version, given with its number, ready to run."""


def wanted_policies(run: Run, camera: Camera, *tiers: Tier) -> dict[Tier, list[TierPolicy]]:
    """What should serve each tier, then what to fall back on if that is damaged."""

    def oldest_first(tier: Tier) -> list[TierPolicy]:
        if tier is Tier.CANDIDATE:
            return [TierPolicy(version) for version in ModelStore(run, camera).versions()]
        return [swap.deployment.policy(tier) for swap in History(run, camera).swaps()]

    return {tier: oldest_first(tier)[::-1] for tier in tiers if tier is not Tier.BASE}


def load_adapted(
    run: Run,
    camera: Camera,
    wanted: Mapping[Tier, list[TierPolicy]],
    complain: Callable[[str], object],
    load: Loader = lambda _, checkpoint: load_detector(checkpoint),
) -> dict[Tier, Adapted]:
    """For each tier, the first of its policies that is whole. A tier that is left out is the base's."""
    adapted: dict[Tier, Adapted] = {}
    for tier, policies in wanted.items():
        for policy in policies:
            if not policy.version:
                break
            try:
                checkpoint = ModelStore(run, camera).load(policy.version)
            except DamagedCheckpoint as error:
                complain(f"{error}; what came before it serves")
                continue
            loaded = {each.policy.version: each.detector for each in adapted.values()}
            detector = loaded.get(policy.version) or load(policy.version, checkpoint)
            adapted[tier] = Adapted(policy, checkpoint.method, detector, checkpoint.views)
            break
    return adapted
