"""Held-out AP over the life of a run."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sightloop.models.history import History, Swap, version_name
from sightloop.run import Camera, Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sightloop.evaluation.heldout import Score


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


def read_curve(run: Run, camera: Camera, heldout: str | None = None) -> list[Point]:
    """`heldout` is the key of the labels to go by. By default it is that of the first entry's score."""
    swaps, scores = History(run, camera).swaps(), _scores(run, camera, heldout)
    return [
        Point(round(swap.seconds, 1), swap.lineup.version, best, fast, swap.reason, low, high)
        for swap in swaps
        for best, fast, low, high in [scores.get(swap.id, (None,) * 4)]
    ]


def unscored(run: Run, camera: Camera, heldout: str | None = None) -> list[tuple[int, Swap]]:
    """Each with its position in the curve."""
    scored = _scores(run, camera, heldout)
    return [(position, swap) for position, swap in enumerate(History(run, camera).swaps()) if swap.id not in scored]


def record_score(run: Run, swap: Swap, heldout: str, best: Score | None, fast: Score | None) -> None:
    with run.transaction():
        run.db.execute(
            "REPLACE INTO scores VALUES (?, ?, ?, ?)", (swap.id, heldout, best and best.ap50, fast and fast.ap50)
        )
        run.db.execute("DELETE FROM intervals WHERE history = ?", (swap.id,))
        if best:
            run.db.execute("INSERT INTO intervals VALUES (?, ?, ?)", (swap.id, best.ap50_low, best.ap50_high))


def _scores(run: Run, camera: Camera, heldout: str | None) -> dict[int, tuple[Any, ...]]:
    rows = run.db.execute(
        "SELECT id, heldout, ap50, ap50_fast, low, high FROM history JOIN scores ON scores.history = id "
        "LEFT JOIN intervals ON intervals.history = id WHERE camera = ? ORDER BY id",
        (camera.id,),
    ).fetchall()
    return {row[0]: row[2:] for row in rows if row[1] == (heldout or rows[0][1])}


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
