"""What happens to a track."""

from typing import Literal, get_args

from msgspec import Struct, field

Kind = Literal["started", "ended", "entered", "left", "crossed"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Event(Struct, frozen=True, omit_defaults=True):
    event: Kind
    track: int
    name: str = field(name="class")
    zone: str | None = None
    line: str | None = None
    direction: str | None = None
    """Of a crossing, in the picture: `left`, `right`, `up` or `down`."""
    seconds: float | None = None
    """For which it had been in the zone that it has left."""
