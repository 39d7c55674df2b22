"""`events`: what a run's cameras have seen, one by one or counted by the hour."""

import re
import sys
import time
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated

import msgspec
import typer
from typer import Option

from sightloop.cli.options import CameraName, Json, RunFolder
from sightloop.core.errors import InputError
from sightloop.core.events import KINDS
from sightloop.outputs.event_tables import column_names, write_csv
from sightloop.storage.events import Count, Selection, StoredEvent, count_events, read_events
from sightloop.storage.run import Run

app = typer.Typer()
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_WHEN = "A date or time such as 2027-01-31T08:00, or how long ago, such as 12h or 7d."


@app.command()
def events(
    run: RunFolder,
    camera: CameraName = None,
    since: Annotated[str | None, Option(help=_WHEN)] = None,
    until: Annotated[str | None, Option(help=_WHEN)] = None,
    event: Annotated[str | None, Option(help=f"One of {', '.join(KINDS)}.")] = None,
    name: Annotated[str | None, Option("--class", help="One of the run's classes.")] = None,
    area: Annotated[str | None, Option("--zone", "--line", metavar="NAME", help="Only those of this one.")] = None,
    counts: Annotated[bool, Option("--counts", help="Count them by hour and class.")] = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    as_json: Json = False,
) -> None:
    """List the stored events of all cameras or of one, oldest first."""
    if as_csv and as_json:
        raise InputError("give --csv or --json, not both")
    if event and event not in KINDS:
        raise InputError(f"there is no event '{event}'; there are: {', '.join(KINDS)}")
    with Run(run) as opened:
        if name and name.lower() not in opened.classes:
            raise InputError(f"the run has no class '{name}'; it has: {', '.join(opened.classes)}")
        chosen = opened.camera(camera).id if camera else None
        selection = Selection(chosen, _unix_time(since), _unix_time(until), event, name and name.lower(), area)
        # Read whole, since a pager that waits would keep the records' log from being emptied.
        rows = count_events(opened, selection) if counts else list(read_events(opened, selection))
    if as_json:
        print(msgspec.json.encode({"counts" if counts else "events": rows}).decode())
    elif as_csv:
        write_csv(sys.stdout, column_names(Count if counts else StoredEvent), map(_cells, rows))
    else:
        print("\n".join(_lines(rows)) or "There are no such events.")


def _unix_time(text: str | None) -> float | None:
    if text is None:
        return None
    if ago := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhd])", text.strip()):
        return time.time() - float(ago[1]) * _UNITS[ago[2]]
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except ValueError:
        raise InputError(f"'{text}' isn't a time. {_WHEN}") from None


def _cells(row: Count | StoredEvent) -> Sequence[object]:
    cells = msgspec.structs.asdict(row)
    if isinstance(row, StoredEvent):
        cells["time"] = datetime.fromtimestamp(row.time).astimezone().isoformat(timespec="milliseconds")
    return list(cells.values())


def _lines(rows: Iterable[Count | StoredEvent]) -> Iterable[str]:
    for row in rows:
        what = " ".join(filter(None, (row.name, row.event, row.zone or row.line, row.direction)))
        if isinstance(row, Count):
            stayed = f", after {row.seconds:g} s in all" if row.seconds else ""
            yield f"{row.hour.replace('T', ' ')}  {row.camera}  {row.count:5} × {what}{stayed}"
        else:
            stayed = f" after {row.seconds:g} s" if row.seconds else ""
            yield f"{datetime.fromtimestamp(row.time):%Y-%m-%d %H:%M:%S}  {row.camera}  {what}{stayed}  #{row.track}"
