"""Held-out scores: one for each entry of a camera's history, in each of the tiers `best` and `fast`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from sightloop.core.tiers import Tier
from sightloop.storage.history import Swap
from sightloop.storage.run import Camera, Run


@dataclass(frozen=True)
class TierScore:
    """AP50 in percent, and its likely range. With no arguments, of a version that is no longer stored."""

    ap50: float | None = None
    low: float | None = None
    high: float | None = None


def record_score(run: Run, swap: int, tier: Tier, heldout: str, score: TierScore) -> None:
    row = swap, tier.value, heldout, score.ap50, score.low, score.high
    run.db.execute("REPLACE INTO tier_scores VALUES (?, ?, ?, ?, ?, ?)", row)


def read_scores(run: Run, swaps: Sequence[Swap], heldout: str | None) -> dict[tuple[int, Tier], TierScore]:
    """By the swap's id and the tier. `heldout` is the key of the labels to go by: by default the latest score's."""
    rows = run.db.execute(
        "SELECT history, tier, heldout, ap50, low, high FROM tier_scores "
        "WHERE history IN (SELECT value FROM json_each(?)) ORDER BY rowid DESC",
        (json.dumps([swap.id for swap in swaps]),),
    ).fetchall()
    wanted = heldout or (rows and rows[0][2])
    return {(swap, Tier(tier)): TierScore(*figures) for swap, tier, key, *figures in rows if key == wanted}


def forget_other_scores(run: Run, camera: Camera, heldout: str) -> None:
    """Deletes the camera's scores but for those whose key starts with this one."""
    run.db.execute(
        "DELETE FROM tier_scores WHERE heldout NOT LIKE ? AND history IN (SELECT id FROM history WHERE camera = ?)",
        (f"{heldout}%", camera.id),
    )
