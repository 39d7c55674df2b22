"""Counting the events of recordings, which have no clock but their own."""

from collections import Counter
from collections.abc import Iterable

from sightloop.core.events import Event

_KEYS = "hour", "event", "class", "zone", "line", "direction"


class Tally:
    def __init__(self) -> None:
        self._counts = Counter[tuple[int | str | None, ...]]()

    def add(self, seconds: float, events: Iterable[Event]) -> None:
        """`seconds` are from the start of their video."""
        for each in events:
            if each.event != "ended":
                self._counts[int(seconds // 3600), each.event, each.name, each.zone, each.line, each.direction] += 1

    def rows(self) -> list[dict[str, object]]:
        return [{**dict(zip(_KEYS, key, strict=True)), "count": count} for key, count in self._counts.items()]

    def totals(self) -> list[str]:
        """In words, over all the hours."""
        totals = Counter[str]()
        for (_, event, name, *place), count in self._counts.items():
            totals[" ".join(str(word) for word in (name, event, *place) if word)] += count
        return [f"{count} × {what}" for what, count in sorted(totals.items())]
