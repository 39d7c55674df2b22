"""What has served a camera, in order. The last entry is what serves now."""

from dataclasses import dataclass

import msgspec

from sightloop.core.deployment import Deployment
from sightloop.core.verdict import Outcome, Verdict
from sightloop.storage.run import Camera, Run
from sightloop.storage.schema import NO_LIMIT, read_verdict


@dataclass(frozen=True)
class Swap:
    id: int
    seconds: float
    """Of the run's running time."""
    deployment: Deployment
    verdict: Verdict


@dataclass(frozen=True)
class HeldBack:
    """What passed the gate while its owner's choice stood."""

    swap: int
    """The id of the entry that served then."""
    deployment: Deployment
    verdict: Verdict


class History:
    def __init__(self, run: Run, camera: Camera) -> None:
        self._run, self._camera = run, camera.id

    def swaps(self, most: int = NO_LIMIT) -> list[Swap]:
        """Oldest first: the very first, and the latest so many."""
        rows = self._run.db.execute(
            "SELECT id, seconds, lineup, reason FROM history WHERE id IN ("
            "SELECT min(id) FROM history WHERE camera = ?1 UNION ALL "
            "SELECT * FROM (SELECT id FROM history WHERE camera = ?1 ORDER BY id DESC LIMIT ?2)) ORDER BY id",
            (self._camera, most),
        )
        return [
            Swap(id, seconds, msgspec.json.decode(deployment, type=Deployment), read_verdict(verdict))
            for id, seconds, deployment, verdict in rows
        ]

    def serving(self) -> Deployment:
        swaps = self.swaps(most=1)
        return swaps[-1].deployment if swaps else Deployment()

    def latest_change(self) -> int:
        """The latest entry's id, or 0 while the base has always served."""
        swaps = self.swaps(most=1)
        return swaps[-1].id if len(swaps) > 1 else 0

    def teachers_swap(self) -> int:
        """At a site: the id, in its teacher's history, of the latest swap that has come from there. 0 if none has."""
        query = "SELECT coalesce(max(swap), 0) FROM teacher_swaps WHERE camera = ?"
        return self._run.db.execute(query, (self._camera,)).fetchone()[0]

    def record_teachers_swap(self, id: int) -> None:
        self._run.db.execute("REPLACE INTO teacher_swaps VALUES (?, ?)", (self._camera, id))

    def begin(self) -> None:
        """With the base, unless it has begun."""
        if not self.swaps(most=1):
            self.record(Deployment(), Verdict(Outcome.STARTED))

    def record(self, deployment: Deployment, verdict: Verdict) -> None:
        texts = (msgspec.json.encode(each).decode() for each in (deployment, verdict))
        query = "INSERT INTO history (camera, seconds, lineup, reason) VALUES (?, ?, ?, ?)"
        self._run.db.execute(query, (self._camera, self._run.seconds, *texts))

    def hold_back(self, deployment: Deployment, verdict: Verdict) -> None:
        """Remembers a promotion that the owner has overruled, so that it can serve later."""
        if verdict.outcome is Outcome.PROMOTED:
            texts = (msgspec.json.encode(each).decode() for each in (deployment, verdict))
            query = "INSERT INTO held_back (camera, swap, deployment, verdict) VALUES (?, ?, ?, ?)"
            self._run.db.execute(query, (self._camera, self.latest_change(), *texts))

    def held_back(self, most: int = NO_LIMIT) -> list[HeldBack]:
        """The latest so many, oldest first."""
        query = "SELECT swap, deployment, verdict FROM held_back WHERE camera = ? ORDER BY id DESC LIMIT ?"
        rows = self._run.db.execute(query, (self._camera, most)).fetchall()
        return [
            HeldBack(swap, msgspec.json.decode(deployment, type=Deployment), read_verdict(verdict))
            for swap, deployment, verdict in reversed(rows)
        ]

    def waiting(self) -> HeldBack | None:
        """The latest that was held back, unless there has been a swap since."""
        return next((each for each in self.held_back(most=1) if each.swap == self.latest_change()), None)

    def worth_keeping(self) -> list[Deployment]:
        """For `ModelStore.prune`: all that have served. What is waiting ranks after what serves and its fallback."""
        served, waiting = [swap.deployment for swap in self.swaps()], self.waiting()
        return [*served[:-2], waiting.deployment, *served[-2:]] if waiting else served
