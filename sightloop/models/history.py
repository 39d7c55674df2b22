"""What has served a camera, in order. The last entry is what serves now, so it can always be read again."""

from dataclasses import dataclass

import msgspec

from sightloop.core.tiers import Tier
from sightloop.storage.run import Camera, Run

THRESHOLD = 0.5
"""The calibrated score at which a detection is worth acting on."""


def version_name(number: int, base: str = "the base") -> str:
    return f"v{number}" if number else base


@dataclass(frozen=True)
class Term:
    """How one class is served in one view. With no arguments, by the base as published."""

    share: float = 0.0
    """The version's weight. The base has the rest."""
    threshold: float = THRESHOLD
    """The score that parts objects from false alarms there. Scores are stretched to bring it to `THRESHOLD`."""


@dataclass(frozen=True)
class Seat:
    """What serves one tier. With no arguments, the base alone."""

    version: int = 0
    terms: tuple[tuple[Term, ...], ...] = ()
    """For each of the version's views, one a class."""

    @property
    def shares(self) -> list[float]:
        return [term.share for terms in self.terms for term in terms]

    @property
    def used(self) -> bool:
        """False if the version only lends its views, in which the base's scores are calibrated."""
        return any(self.shares)


@dataclass(frozen=True)
class Lineup:
    best: Seat = Seat()
    fast: Seat = Seat()

    @property
    def version(self) -> int:
        return self.best.version or self.fast.version

    @property
    def versions(self) -> set[int]:
        return {self.best.version, self.fast.version} - {0}

    def seat(self, tier: Tier) -> Seat:
        return self.best if tier is Tier.BEST else self.fast


@dataclass(frozen=True)
class Swap:
    id: int
    seconds: float
    lineup: Lineup
    reason: str


class History:
    def __init__(self, run: Run, camera: Camera) -> None:
        self._db, self._camera = run.db, camera.id

    def swaps(self) -> list[Swap]:
        rows = self._db.execute(
            "SELECT id, seconds, lineup, reason FROM history WHERE camera = ? ORDER BY id", (self._camera,)
        )
        return [Swap(id, at, msgspec.json.decode(lineup, type=Lineup), why) for id, at, lineup, why in rows]

    def serving(self) -> Lineup:
        row = self._db.execute(
            "SELECT lineup FROM history WHERE camera = ? ORDER BY id DESC LIMIT 1", (self._camera,)
        ).fetchone()
        return msgspec.json.decode(row[0], type=Lineup) if row else Lineup()

    def begin(self, seconds: float) -> None:
        """With the base, unless it has begun."""
        if not self.swaps():
            self.record(seconds, Lineup(), "the base")

    def record(self, seconds: float, lineup: Lineup, reason: str) -> None:
        self._db.execute(
            "INSERT INTO history (camera, seconds, lineup, reason) VALUES (?, ?, ?, ?)",
            (self._camera, seconds, msgspec.json.encode(lineup).decode(), reason),
        )
