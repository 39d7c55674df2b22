"""The results of a comparison, as the papers give theirs: AP over seeds, and precision-recall curves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sightloop.core.precision import RECALLS, Precision
from sightloop.evaluation.curve import as_png


@dataclass(frozen=True)
class Result:
    """One model's, averaged over the classes that have labels."""

    ap50: float
    ap: float
    precision: list[float]
    """At IoU 0.5, at each of `RECALLS`."""

    @classmethod
    def of(cls, precision: Precision) -> Self:
        labelled = np.flatnonzero(~np.isnan(precision.ap50))
        curve = np.mean([precision.curves[each].envelope() for each in labelled], axis=0)
        return cls(float(precision.ap50[labelled].mean()), float(precision.ap[labelled].mean()), curve.tolist())


def summarise(name: str, results: Sequence[Result]) -> dict[str, Any]:
    """A deviation needs two seeds, and a mean one."""
    row: dict[str, Any] = {"name": name, "seeds": len(results)}
    for key, values in ("ap50", [each.ap50 for each in results]), ("ap", [each.ap for each in results]):
        row[key] = round(float(np.mean(values)), 2) if values else None
        row[f"{key}_deviation"] = round(float(np.std(values, ddof=1)), 2) if len(values) > 1 else None
    return {
        **row,
        "precision": np.mean([each.precision for each in results], axis=0).round(4).tolist() if results else [],
    }


def draw_curves(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """A PNG."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.subplots()
    for position, row in enumerate(row for row in rows if row["seeds"]):
        coloured = "-" if position <= 10 else "--"  # There are ten colours.
        style = coloured if position else "k:"
        axes.plot(RECALLS, row["precision"], style, label=f"{row['name']} ({row['ap50']:.1f})")
    axes.set(xlabel="recall", ylabel="precision at IoU 0.5", xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    return as_png(figure)
