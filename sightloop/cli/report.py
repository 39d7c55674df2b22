"""A run's status, for people and for programs."""

import json
from dataclasses import asdict
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from sightloop.cli.terminal import results
from sightloop.evaluation.curve import Point
from sightloop.models.history import Seat, version_name
from sightloop.run import Camera, Run
from sightloop.service.clock import clock
from sightloop.service.status import CameraStatus, camera_status, versions_of

_BAR = 30


def print_status(run: Run, main: Camera | None, as_json: bool, **more: Any) -> None:
    """`main` is the camera whose history the JSON gives at its top level; by default the first."""
    cameras = {camera.id: camera_status(run, camera) for camera in run.cameras()}
    if as_json:
        listed = {id: asdict(status) for id, status in cameras.items()}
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
    rows.add_row("  buffer", Text(buffer_size(status)))
    rows.add_row("  tiers", Text(f"best: {_seat(status.serving.best)}; fast: {_seat(status.serving.fast)}"))
    if status.pinned or status.paused:
        held = ["what serves is pinned"] * status.pinned + [f"learning is paused, because {status.paused}"] * bool(
            status.paused
        )
        rows.add_row("  held", Text("; ".join(held)))
    if status.verdict:
        rows.add_row("  gate", Text(status.verdict))
    if any(point.ap50 is not None for point in status.history):
        shown = status.history if len(status.history) <= points else [status.history[0], *status.history[1 - points :]]
        rows.add_row("  AP50", _curve(shown))
    return rows


def buffer_size(status: CameraStatus) -> str:
    return f"{status.buffer_frames} frames, {status.buffer_objects} objects, {status.buffer_bytes / 1e6:.1f} MB"


def print_versions(run: Run, camera: Camera, as_json: bool) -> None:
    versions = versions_of(run, camera)
    if as_json:
        print(json.dumps({"versions": list(map(asdict, versions))}))
        return
    table = Table("version", "method", "state", "the gate", box=None, pad_edge=False, header_style="dim")
    for each in versions:
        state = "serving" if each.serving else "served" if each.served else "stored" if each.stored else "deleted"
        table.add_row(f"v{each.number}", each.method, state, Text(each.verdict))
    results.print(table if versions else "Nothing has been trained yet.")


def _seat(seat: Seat) -> str:
    if not seat.used:
        return "the base"
    fused = " fused with the base" if any(0 < share < 1 for share in seat.shares) else ""
    return f"v{seat.version}{fused}" + ("" if all(seat.shares) else ", for some classes or views")


def _curve(points: list[Point]) -> Table:
    table = Table("time", "version", "best", "fast", "held-out", box=None, pad_edge=False, header_style="dim")
    for point in points:
        scores = ["…" if score is None else f"{score:5.1f}" for score in (point.ap50, point.ap50_fast)]
        filled = round((point.ap50 or 0) / 100 * _BAR)
        bar = Text.assemble(("█" * filled, "green" if point.version else "yellow"), ("·" * (_BAR - filled), "dim"))
        table.add_row(clock(point.seconds), version_name(point.version, "base"), *scores, bar)
    return table
