"""Held-out AP over the life of a run."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sightloop.core.codec import digest
from sightloop.core.deployment import version_name
from sightloop.core.tiers import Tier
from sightloop.core.verdict import describe
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.controls import read_corrections
from sightloop.storage.history import History, Swap
from sightloop.storage.integrity import is_whole
from sightloop.storage.run import Camera, Run
from sightloop.storage.schema import NO_LIMIT
from sightloop.storage.scores import ScoreKey, TierScore, read_scores
from sightloop.storage.versions import ModelStore

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Point:
    seconds: float
    version: int
    ap50: float | None
    """Of the `best` tier. None until it has been scored, which a deleted version can't be."""
    ap50_fast: float | None
    reason: str
    ap50_low: float | None = None
    ap50_high: float | None = None
    version_fast: int = 0
    """The version that answers in `fast`, 0 being the base."""
    ap50_fast_low: float | None = None
    ap50_fast_high: float | None = None


@dataclass(frozen=True)
class Unscored:
    position: int
    """In the curve."""
    swap: Swap
    tier: Tier


def read_curve(run: Run, camera: Camera, labels: str | None, most: int = NO_LIMIT) -> list[Point]:
    """The base's point, and the latest `most`, with their scores on the labels that have this key.

    After a correction each score stays until it has been measured again, which for a deleted version is for good.
    """
    swaps = History(run, camera).swaps(most)
    stored = read_scores(run, swaps, labels) if labels else {}
    scores, points = {place: each.score for place, each in stored.items()}, []
    for swap in swaps:
        best, fast = (scores.get((swap.id, tier), TierScore()) for tier in (Tier.BEST, Tier.FAST))
        points.append(
            Point(
                seconds=round(swap.seconds, 1),
                version=swap.deployment.version,
                ap50=best.ap50,
                ap50_fast=fast.ap50,
                reason=describe(swap.verdict),
                ap50_low=best.low,
                ap50_high=best.high,
                version_fast=swap.deployment.fast.version if swap.deployment.fast.used else 0,
                ap50_fast_low=fast.low,
                ap50_fast_high=fast.high,
            )
        )
    return points


def score_key(run: Run, camera: Camera, labels: str, is_given: bool) -> ScoreKey:
    """What a score on these labels would depend on now. A clip that is given as files has no background of its own."""
    background = digest(ReplayBuffer(run, camera).background()) if is_given else ""
    return ScoreKey(labels, read_corrections(run, camera).key, background)


def unscored(run: Run, camera: Camera, key: ScoreKey, follow_background: bool = True) -> list[Unscored]:
    """What lacks a score under this key, and can be run.

    With `follow_background`, that includes what serves now if the run's background has changed since it was scored,
    since `eval` would start from the new one.
    """
    swaps, store = History(run, camera).swaps(), ModelStore(run, camera)
    scores = read_scores(run, swaps, key.labels)

    def needs_score(swap: Swap, tier: Tier) -> bool:
        stored, version = scores.get((swap.id, tier)), swap.deployment.policy(tier).version
        if stored is None or stored.key.corrections != key.corrections:
            return is_whole(store, version)
        uses_background = follow_background and swap is swaps[-1] and version != 0
        return uses_background and stored.key != key and is_whole(store, version)

    return [
        Unscored(position, swap, tier)
        for position, swap in enumerate(swaps)
        for tier in (Tier.BEST, Tier.FAST)
        if needs_score(swap, tier)
    ]


def as_png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()


def draw_curve(points: Sequence[Point], title: str, until: float) -> bytes:
    """A PNG."""
    from matplotlib.figure import Figure

    scored = [point for point in points if point.ap50 is not None]
    times = [point.seconds / 60 for point in scored] + [max(until, scored[-1].seconds * 1.1, 1) / 60]
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    lines: Mapping[str, list] = {"best": [p.ap50 for p in scored], "fast": [p.ap50_fast for p in scored]}
    for (name, values), style in zip(lines.items(), ("-", "--"), strict=True):
        axes.step(times, [*values, values[-1]], style, where="post", marker="o", markevery=slice(-1), label=name)
    if not scored[0].version:
        axes.axhline(lines["best"][0], color="grey", linestyle=":", label="base")
    for point, time, value in list(zip(scored, times, lines["best"], strict=False))[-12:]:
        name = version_name(point.version, "base")
        axes.annotate(name, (time, value), xytext=(2, 6), textcoords="offset points")
    axes.set(xlabel="minutes running", ylabel="held-out AP50", ylim=(0, 106))
    axes.set_title(title, parse_math=False)
    axes.legend(loc="lower right")
    axes.grid(alpha=0.3)
    return as_png(figure)
