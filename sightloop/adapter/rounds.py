"""When to train. Rounds fall due by counts of keyframes, never by the clock, and wait in the run's records."""

from collections.abc import Callable
from dataclasses import dataclass

from sightloop.storage.controls import why_not_learning
from sightloop.storage.run import Camera, Run

LONG_ROUND = 3
"""Times the steps of an ordinary one."""
_FEWEST_NEW = 36
_MOST_NEW = 512


@dataclass(frozen=True)
class Round:
    number: int
    """Also the number of the version that it makes."""
    camera: Camera
    method: str
    last: bool
    """No more video is coming, so it is worth training for longer."""


def request_round(run: Run, camera: Camera, method: str, keyframes: int, last: bool = False) -> None:
    """Ask for a round if the camera has yielded enough since the one before."""
    before, was_last = _latest(run, camera, method)
    if keyframes >= next_round_at(run, camera, method) or (last and (keyframes > before or not was_last)):
        row = camera.id, method, keyframes, last
        run.db.execute("INSERT INTO rounds (camera, method, keyframes, last) VALUES (?, ?, ?, ?)", row)


def next_round_at(run: Run, camera: Camera, method: str | None = None) -> int:
    """The count of keyframes at which a round falls due. Until one has trained something, it is soon tried again."""
    before, _ = _latest(run, camera, method)
    if before and not run.versions(camera):
        return before + _FEWEST_NEW // 3
    return before + min(max(before, _FEWEST_NEW), _MOST_NEW)


def had_long_round(run: Run, camera: Camera) -> bool:
    return bool(run.db.execute("SELECT 1 FROM rounds WHERE camera = ? AND last LIMIT 1", (camera.id,)).fetchone())


def has_waiting_round(run: Run, camera: Camera) -> bool:
    query = "SELECT 1 FROM rounds WHERE camera = ? AND verdict IS NULL LIMIT 1"
    return bool(run.db.execute(query, (camera.id,)).fetchone())


def _latest(run: Run, camera: Camera, method: str | None) -> tuple[int, bool]:
    """The keyframes at the latest round, of any method if none is given, and whether it was a long one."""
    # A cursor with rows left would pin an old snapshot, and an insert would fail if another process had written since.
    query = (
        "SELECT keyframes, last FROM rounds WHERE camera = ? AND method = coalesce(?, method) ORDER BY id DESC LIMIT 1"
    )
    return run.db.execute(query, (camera.id, method)).fetchone() or (0, True)


def repeat_rounds(run: Run, camera: Camera) -> None:
    """Ask again for each method's latest round, since the labels have changed."""
    run.db.execute(
        "INSERT INTO rounds (camera, method, keyframes, last) "
        "SELECT camera, method, max(keyframes), 0 FROM rounds WHERE camera = ? GROUP BY method",
        (camera.id,),
    )


def next_round(run: Run, is_own: Callable[[Camera], bool] = lambda _: True) -> Round | None:
    """Whichever camera and method have waited longest go first, and their waiting rounds become one."""
    rows = run.db.execute(
        "SELECT max(rounds.id), name, method, max(last) FROM rounds JOIN cameras ON cameras.id = camera "
        "WHERE verdict IS NULL GROUP BY camera, method ORDER BY min(rounds.id)"
    ).fetchall()
    rounds = (Round(number, run.camera(name), method, bool(last)) for number, name, method, last in rows)
    return next((each for each in rounds if is_own(each.camera) and not why_not_learning(run, each.camera)), None)


def finish_round(run: Run, round: Round, verdict: str, estimate: tuple[float, float] | None = None) -> None:
    """`estimate` is the AP50 on mined labels of the base, and of what is to serve `best`."""
    if estimate:
        row = round.number, round.camera.id, run.seconds, *estimate
        run.db.execute("REPLACE INTO estimates VALUES (?, ?, ?, ?, ?)", row)
    run.db.execute(
        "UPDATE rounds SET verdict = ? WHERE camera = ? AND method = ? AND id <= ? AND verdict IS NULL",
        (verdict, round.camera.id, round.method, round.number),
    )


def last_verdict(run: Run, camera: Camera) -> str | None:
    row = run.db.execute(
        "SELECT verdict FROM rounds WHERE camera = ? AND verdict IS NOT NULL ORDER BY id DESC", (camera.id,)
    ).fetchone()
    return row[0] if row else None
