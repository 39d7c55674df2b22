"""Serving the version that a camera's owner chooses. Call these within a transaction."""

from sightloop.core.deployment import ClassPolicy, Deployment, TierPolicy
from sightloop.core.errors import InputError
from sightloop.core.live_version import answering_version
from sightloop.core.tiers import Tier
from sightloop.core.verdict import Outcome, Verdict
from sightloop.storage.activity import read_tier
from sightloop.storage.history import History
from sightloop.storage.integrity import is_whole
from sightloop.storage.run import Camera, Run
from sightloop.storage.versions import ModelStore


def serve_version(run: Run, camera: Camera, version: int) -> None:
    """Any that is stored, 0 being the base: as the gate last passed it, or else by itself."""
    store = ModelStore(run, camera)
    if version and version not in store.versions():
        stored = ", ".join(f"v{each}" for each in store.versions()) or "none"
        raise InputError(f"v{version} isn't stored; those that are: {stored}")
    if not is_whole(store, version):
        raise InputError(f"v{version} is damaged, so it can't serve")
    _record_choice(run, camera, _deployment_of(run, camera, version) if version else Deployment(), version)


def serve_previous(run: Run, camera: Camera) -> None:
    """The newest version that served before the present one, as it last did."""
    history, store = History(run, camera), ModelStore(run, camera)
    serving = history.serving().version
    if not serving:
        raise InputError("the base serves already, so there is nothing to roll back")
    earlier = [swap.deployment for swap in history.swaps() if swap.deployment.version < serving]
    whole = [deployment for deployment in earlier if _is_all_whole(store, deployment)]
    previous = max(reversed(whole), key=lambda deployment: deployment.version, default=Deployment())
    _record_choice(run, camera, previous, previous.version)


def serve_held_back(run: Run, camera: Camera) -> None:
    """What has passed the gate since the pinned version was chosen, if anything has."""
    history = History(run, camera)
    waiting = history.waiting()
    if waiting and _is_all_whole(ModelStore(run, camera), waiting.deployment):
        history.record(waiting.deployment, waiting.verdict)


def _deployment_of(run: Run, camera: Camera, version: int) -> Deployment:
    """In it, the version answers the tier that answers the camera's frames, whichever tier it passed for."""
    store, history = ModelStore(run, camera), History(run, camera)
    by_itself = (ClassPolicy(share=1.0),) * len(run.classes)
    alone = TierPolicy(version, (by_itself,) * len(store.load(version).views))

    known = [each.deployment for each in history.held_back()] + [each.deployment for each in history.swaps()]
    used = [each for each in known if version in (answering_version(each.best), answering_version(each.fast))]
    if not used:
        return Deployment(alone, alone)
    passed, live_tier = used[-1], read_tier(run, camera)
    # A policy of `best` may fuse it with the base, which `fast` can't afford.
    own = passed.fast if answering_version(passed.fast) == version else alone

    def policy(tier: Tier) -> TierPolicy:
        former = passed.policy(tier)
        is_bypassed = tier is live_tier and answering_version(former) != version
        return own if is_bypassed or not is_whole(store, former.version) else former

    return Deployment(policy(Tier.BEST), policy(Tier.FAST))


def _is_all_whole(store: ModelStore, deployment: Deployment) -> bool:
    return all(is_whole(store, version) for version in deployment.versions)


def _record_choice(run: Run, camera: Camera, deployment: Deployment, version: int) -> None:
    history = History(run, camera)
    if deployment != history.serving():
        history.record(deployment, Verdict(Outcome.CHOSEN, version))
