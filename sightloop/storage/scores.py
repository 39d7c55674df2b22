"""Held-out scores: one for each entry of a camera's history, in each of the tiers `best` and `fast`."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from sightloop.core.tiers import Tier
from sightloop.storage.history import History, Swap
from sightloop.storage.run import Camera, Run


@dataclass(frozen=True)
class ScoreKey:
    """Digests of all that a score depends on, beside the model."""

    labels: str
    """The clip and its labels. Only scores that share this can be compared."""
    corrections: str = ""
    background: str = ""
    """The run's background that scoring started from. Empty for a clip that has its own."""


@dataclass(frozen=True)
class TierScore:
    """AP50 in percent, and its likely range. With no arguments, of a version that couldn't be run."""

    ap50: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class StoredScore:
    key: ScoreKey
    score: TierScore


def record_score(run: Run, swap: int, tier: Tier, key: ScoreKey, score: TierScore) -> None:
    row = swap, tier.value, *astuple(key), *astuple(score)
    run.db.execute("REPLACE INTO heldout_scores VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


def read_scores(run: Run, swaps: Sequence[Swap], labels: str) -> dict[tuple[int, Tier], StoredScore]:
    """Those that were measured on these labels, by the swap's id and the tier."""
    rows = run.db.execute(
        "SELECT history, tier, corrections, background, ap50, low, high FROM heldout_scores "
        "WHERE history IN (SELECT value FROM json_each(?)) AND labels = ?",
        (json.dumps([swap.id for swap in swaps]), labels),
    )
    return {
        (swap, Tier(tier)): StoredScore(ScoreKey(labels, corrections, background), TierScore(*figures))
        for swap, tier, corrections, background, *figures in rows
    }


def last_scored_labels(run: Run, camera: Camera) -> str | None:
    """The key of the labels on which the base, or what serves, was last scored."""
    swaps = [swap.id for swap in History(run, camera).swaps(most=1)]
    rows = run.db.execute(
        "SELECT labels FROM heldout_scores WHERE history IN (SELECT value FROM json_each(?)) ORDER BY rowid DESC",
        (json.dumps(swaps),),
    ).fetchall()
    return rows[0][0] if rows else None


def read_given_labels(run: Run, camera: Camera) -> str | None:
    """The key of the labels that the running command was given as files, if it was."""
    return run.db.execute("SELECT max(labels) FROM given_labels WHERE camera = ?", (camera.id,)).fetchone()[0]


def record_given_labels(run: Run, camera: Camera, labels: str | None) -> None:
    if labels != read_given_labels(run, camera):
        run.db.execute("REPLACE INTO given_labels VALUES (?, ?)", (camera.id, labels))
