"""The events of recordings, which have no clock but their own: their tables and their counts."""

import io
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import astuple

from sightloop.core.events import Event
from sightloop.core.files import write_atomically
from sightloop.outputs.event_tables import column_names, write_csv
from sightloop.serving.results import Result

_KEYS = "video", "hour", "event", "class", "zone", "line", "direction"


class Tally:
    """It counts over all the videos, and holds the latest one's events."""

    def __init__(self) -> None:
        self._counts = Counter[tuple[int | str | None, ...]]()
        self.begin_video("", None)

    def begin_video(self, name: str, table: Path | None) -> None:
        self._video, self._table, self._rows = name, table, list[tuple[object, ...]]()
        self._frame, self._seconds = 0, 0.0

    def add_result(self, result: Result) -> None:
        self._frame, self._seconds = result.frame, result.time
        self._add(result.events)

    def write_table(self, last_events: Iterable[Event]) -> None:
        """It may be called again, since only the next video shows whether a track goes on."""
        self._add(last_events)
        if self._table:
            text = io.StringIO()
            write_csv(text, ["frame", "time", *column_names(Event)], self._rows)
            write_atomically(self._table, text.getvalue().encode())

    def counts(self) -> list[dict[str, object]]:
        return [{**dict(zip(_KEYS, key, strict=True)), "count": count} for key, count in self._counts.items()]

    def totals(self) -> list[str]:
        """In words, over all the videos."""
        totals = Counter[str]()
        for (_, _, event, name, *place), count in self._counts.items():
            totals[" ".join(str(word) for word in (name, event, *place) if word)] += count
        return [f"{count} × {what}" for what, count in sorted(totals.items())]

    def _add(self, events: Iterable[Event]) -> None:
        for each in events:
            self._rows.append((self._frame, self._seconds, *astuple(each)))
            if each.event != "ended":
                when = self._video, int(self._seconds // 3600)
                self._counts[*when, each.event, each.name, each.zone, each.line, each.direction] += 1
