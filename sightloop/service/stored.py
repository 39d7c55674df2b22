"""Getting what a run has stored ready to serve."""

from collections.abc import Callable

from sightloop.adapter.serving import Adapted
from sightloop.models.history import History, Lineup
from sightloop.models.store import DamagedCheckpoint, ModelStore, load_detector
from sightloop.run import Camera, Run
from sightloop.tiers import Tier


def wanted_lineups(run: Run, camera: Camera, tier: Tier) -> list[Lineup]:
    """What should serve the tier, then what to fall back on if that is damaged."""
    if tier is Tier.CANDIDATE:
        return [Lineup(version) for version in reversed(ModelStore(run, camera).versions())]
    return [] if tier is Tier.BASE else [swap.lineup for swap in reversed(History(run, camera).swaps())]


def load_adapted(
    run: Run, camera: Camera, lineups: list[Lineup], complain: Callable[[str], None], threads: int = 0
) -> Adapted | None:
    """The first of the lineups that is whole. None means the base."""
    for lineup in lineups:
        if not lineup.version:
            break
        try:
            checkpoint = ModelStore(run, camera).load(lineup.version)
        except DamagedCheckpoint as error:
            complain(f"{error}; what came before it serves")
            continue
        return Adapted(lineup, checkpoint.method, load_detector(checkpoint, threads), checkpoint.views)
    return None
