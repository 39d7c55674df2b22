"""Held-out AP over the life of a run."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sightloop.core.deployment import version_name
from sightloop.core.tiers import Tier
from sightloop.core.verdict import describe
from sightloop.storage.history import History, Swap
from sightloop.storage.run import Camera, Run
from sightloop.storage.schema import NO_LIMIT
from sightloop.storage.scores import TierScore, read_scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Point:
    seconds: float
    version: int
    ap50: float | None
    """Of the `best` tier. None until it has been scored, or if its version is no longer stored."""
    ap50_fast: float | None
    reason: str
    ap50_low: float | None = None
    ap50_high: float | None = None
    version_fast: int = 0
    """The version that answers in `fast`, 0 being the base."""
    ap50_fast_low: float | None = None
    ap50_fast_high: float | None = None


def read_curve(run: Run, camera: Camera, heldout: str | None = None, most: int = NO_LIMIT) -> list[Point]:
    """The base's point, and the latest `most`. `heldout` is the key of the labels: by default the latest score's."""
    swaps = History(run, camera).swaps(most)
    scores, points = read_scores(run, swaps, heldout), []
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


def unscored(run: Run, camera: Camera, heldout: str | None = None) -> list[tuple[int, Swap, Tier]]:
    """Each entry of the history that lacks a tier's score, with its position in the curve, and that tier."""
    swaps = History(run, camera).swaps()
    scored = read_scores(run, swaps, heldout)
    return [
        (position, swap, tier)
        for position, swap in enumerate(swaps)
        for tier in (Tier.BEST, Tier.FAST)
        if (swap.id, tier) not in scored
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
