"""When to train. Rounds fall due by counts of keyframes, never by the clock, and wait in the run's records."""

from dataclasses import dataclass

from sightloop.run import Camera, Run

_FEWEST_NEW = 48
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
    # A cursor with rows left would pin an old snapshot, and the insert would fail if another process had written since.
    latest = "SELECT keyframes, last FROM rounds WHERE camera = ? AND method = ? ORDER BY id DESC LIMIT 1"
    before, was_last = run.db.execute(latest, (camera.id, method)).fetchone() or (0, True)
    enough = keyframes - before >= min(max(before, _FEWEST_NEW), _MOST_NEW)
    if enough or (last and (keyframes > before or not was_last)):
        row = camera.id, method, keyframes, last
        run.db.execute("INSERT INTO rounds (camera, method, keyframes, last) VALUES (?, ?, ?, ?)", row)


def next_round(run: Run) -> Round | None:
    """Whichever camera and method have waited longest go first, and their waiting rounds become one."""
    row = run.db.execute(
        "SELECT max(rounds.id), name, method, max(last) FROM rounds JOIN cameras ON cameras.id = camera "
        "WHERE verdict IS NULL GROUP BY camera, method ORDER BY min(rounds.id)"
    ).fetchone()
    return Round(row[0], run.camera(row[1]), row[2], bool(row[3])) if row else None


def finish_round(run: Run, round: Round, verdict: str) -> None:
    run.db.execute(
        "UPDATE rounds SET verdict = ? WHERE camera = ? AND method = ? AND id <= ? AND verdict IS NULL",
        (verdict, round.camera.id, round.method, round.number),
    )


def last_verdict(run: Run, camera: Camera) -> str | None:
    row = run.db.execute(
        "SELECT verdict FROM rounds WHERE camera = ? AND verdict IS NOT NULL ORDER BY id DESC", (camera.id,)
    ).fetchone()
    return row[0] if row else None
