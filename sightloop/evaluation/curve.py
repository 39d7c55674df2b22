"""Held-out AP over the life of a run."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sightloop.models.history import History, Swap
from sightloop.run import Camera, Run


@dataclass(frozen=True)
class Point:
    seconds: float
    version: int
    ap50: float | None
    """Of the `best` tier. None until it has been scored, or if its version is no longer stored."""
    ap50_fast: float | None
    reason: str


def read_curve(run: Run, camera: Camera) -> list[Point]:
    scores = {row[0]: row[1:] for row in run.db.execute("SELECT history, ap50, ap50_fast FROM scores")}
    points = []
    for swap in History(run, camera).swaps():
        ap50, ap50_fast = scores.get(swap.id, (None, None))
        points.append(Point(round(swap.seconds, 1), swap.lineup.version, ap50, ap50_fast, swap.reason))
    return points


def unscored(run: Run, camera: Camera) -> list[tuple[int, Swap]]:
    """Each with its position in the curve."""
    scored = {id for (id,) in run.db.execute("SELECT history FROM scores")}
    return [(position, swap) for position, swap in enumerate(History(run, camera).swaps()) if swap.id not in scored]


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
        name = f"v{point.version}" if point.version else "base"
        axes.annotate(name, (time, value), xytext=(2, 6), textcoords="offset points")
    axes.set(xlabel="minutes running", ylabel="held-out AP50", ylim=(0, 106))
    axes.set_title(title, parse_math=False)
    axes.legend(loc="lower right")
    axes.grid(alpha=0.3)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
