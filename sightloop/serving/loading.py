"""Getting what a run has stored ready to serve."""

import logging
from collections.abc import Callable

from sightloop.core.deployment import TierPolicy
from sightloop.core.tiers import Tier
from sightloop.core.types import Checkpoint
from sightloop.models.detector import Detector
from sightloop.serving.inference import LoadedVersion
from sightloop.storage.checkpoints import DamagedCheckpoint
from sightloop.storage.history import History
from sightloop.storage.run import Camera, Run
from sightloop.storage.versions import ModelStore

_log = logging.getLogger(__name__)

Loader = Callable[[int, Checkpoint], Detector]
"""Makes a version, given with its number, ready to run."""


def wanted_policies(run: Run, camera: Camera, tier: Tier) -> list[TierPolicy]:
    """What should serve the tier, and then what to fall back on if that is damaged."""
    if tier is Tier.BASE:
        return []
    if tier is Tier.CANDIDATE:
        return [TierPolicy(version) for version in reversed(run.versions(camera))]
    return [swap.deployment.policy(tier) for swap in reversed(History(run, camera).swaps())]


def load_versions(store: ModelStore, wanted: dict[Tier, list[TierPolicy]], load: Loader) -> dict[Tier, LoadedVersion]:
    """For each tier, the first of its policies whose version loads. A tier that is left out is the base's."""
    versions, detectors = {}, dict[int, Detector]()
    for tier, policies in wanted.items():
        for policy in policies:
            if not policy.version:
                break
            try:
                checkpoint = store.load(policy.version)
                if policy.version not in detectors:
                    detectors[policy.version] = load(policy.version, checkpoint)
            except DamagedCheckpoint as error:
                _log.warning(f"{error}; what came before it serves")
                continue
            versions[tier] = LoadedVersion(policy, checkpoint.method, detectors[policy.version], checkpoint.views)
            break
    return versions
