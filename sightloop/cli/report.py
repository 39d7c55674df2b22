"""A run's status, for people and for programs."""

import json
from dataclasses import asdict
from typing import Any

import msgspec
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from sightloop.cli.terminal import results
from sightloop.core.clock import clock
from sightloop.core.deployment import TierPolicy, version_name
from sightloop.core.tiers import Tier
from sightloop.evaluation.curve import Point
from sightloop.owner.status import SHOWN_SWAPS, CameraStatus, camera_status
from sightloop.owner.versions import versions_of
from sightloop.storage.run import Camera, Run
from sightloop.storage.schema import NO_LIMIT

_BAR = 30


def print_status(run: Run, main: Camera | None, as_json: bool, **more: Any) -> None:
    """`main` is the camera whose history the JSON gives at its top level; by default the first."""
    cameras = {camera.id: camera_status(run, camera, NO_LIMIT if as_json else SHOWN_SWAPS) for camera in run.cameras()}
    if as_json:
        listed = {id: msgspec.to_builtins(status) for id, status in cameras.items()}
        history = listed.get(main.id if main else min(listed, default=0), {}).get("history", [])
        about = {"base": run.base, "classes": run.classes, "seconds": round(run.seconds, 1)}
        print(json.dumps({**about, "history": history, "cameras": list(listed.values()), **more}))
        return
    results.print(f"{run.folder}: {', '.join(run.classes)} from {run.base}, {clock(run.seconds)} running")
    for status in cameras.values():
        results.print(Group("", heading(status), describe(status, points=30)))
    if (run.folder / "ap.png").exists():
        results.print(f"\nThe curve is in {run.folder / 'ap.png'}")


def heading(status: CameraStatus) -> Text:
    return Text.assemble((status.name, "bold"), f"  {status.source}" if status.source else "")


def describe(status: CameraStatus, points: int) -> RenderableType:
    rows = Table.grid(padding=(0, 2))
    rows.add_column(style="dim")
    rows.add_row("  serving", Text(serving(status), "bold"))
    rows.add_row("  learning", Text(status.learning.summary))
    rows.add_row("  episodes", Text(episode_counts(status)))
    rows.add_row("  buffer", Text(buffer_size(status)))
    rows.add_row(
        "  tiers", Text(f"best: {_describe_policy(status.serving.best)}; fast: {_describe_policy(status.serving.fast)}")
    )
    if status.pinned:
        rows.add_row("  held", "what serves is pinned")
    if status.verdict:
        rows.add_row("  gate", Text(status.verdict))
    if is_scored(status):
        shown = status.history if len(status.history) <= points else [status.history[0], *status.history[1 - points :]]
        rows.add_row("  AP50", _curve(shown, status.answering.tier))
    return rows


def is_scored(status: CameraStatus) -> bool:
    return any(point.ap50 is not None or point.ap50_fast is not None for point in status.history)


def serving(status: CameraStatus) -> str:
    answering = status.answering
    score = "" if answering.ap50 is None else f", held-out AP50 {answering.ap50}"
    because = f", because {answering.because}" if answering.because else ""
    return f"{version_name(answering.version)} as {answering.tier}{because}{score}"


def episode_counts(status: CameraStatus) -> str:
    counts = status.episodes
    return f"{counts.labelled} labelled, {counts.waiting} waiting, {counts.dropped} dropped"


def scores_of(point: Point, leading: Tier) -> dict[Tier, float | None]:
    """By tier, with the one that answers the frames first."""
    if leading is Tier.FAST:
        return {Tier.FAST: point.ap50_fast, Tier.BEST: point.ap50}
    return {Tier.BEST: point.ap50, Tier.FAST: point.ap50_fast}


def buffer_size(status: CameraStatus) -> str:
    return f"{status.buffer_frames} frames, {status.buffer_objects} objects, {status.buffer_bytes / 1e6:.1f} MB"


def print_versions(run: Run, camera: Camera, as_json: bool) -> None:
    versions = versions_of(run, camera)
    if as_json:
        print(json.dumps({"versions": list(map(asdict, versions))}))
        return
    table = Table("version", "method", "state", "the gate", box=None, pad_edge=False, header_style="dim")
    for each in versions:
        states = {"damaged": each.damaged, "serving": each.serving, "served": each.served, "stored": each.stored}
        state = next((name for name, holds in states.items() if holds), "deleted")
        table.add_row(f"v{each.number}", each.method, state, Text(each.verdict))
    results.print(table if versions else "Nothing has been trained yet.")


def _describe_policy(policy: TierPolicy) -> str:
    if not policy.used:
        return "the base"
    fused = " fused with the base" if any(0 < share < 1 for share in policy.shares) else ""
    return f"v{policy.version}{fused}" + ("" if all(policy.shares) else ", for some classes or views")


def _curve(points: list[Point], leading: Tier) -> Table:
    tiers = scores_of(points[0], leading)
    table = Table("time", "version", *tiers, "held-out", box=None, pad_edge=False, header_style="dim")
    for point in points:
        scores = list(scores_of(point, leading).values())
        version = point.version_fast if leading is Tier.FAST else point.version
        filled = round((scores[0] or 0) / 100 * _BAR)
        bar = Text.assemble(("█" * filled, "green" if version else "yellow"), ("·" * (_BAR - filled), "dim"))
        figures = ("…" if score is None else f"{score:5.1f}" for score in scores)
        table.add_row(clock(point.seconds), version_name(version, "base"), *figures, bar)
    return table
