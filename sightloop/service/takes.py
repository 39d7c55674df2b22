"""Keeping the recordings that a run learns from apart from those that it is measured on, for good."""

from sightloop.core.errors import InputError
from sightloop.storage.run import Run
from sightloop.stream.recording import Recording


def held_out(run: Run) -> set[str]:
    """Their fingerprints."""
    return {each for (each,) in run.db.execute("SELECT fingerprint FROM takes WHERE held_out")}


def may_learn(run: Run, fingerprint: str) -> bool:
    """If so, the recording counts as learned from."""
    run.db.execute("INSERT OR IGNORE INTO takes VALUES (?, 0)", (fingerprint,))
    return not run.db.execute("SELECT held_out FROM takes WHERE fingerprint = ?", (fingerprint,)).fetchone()[0]


def keep_out(run: Run, recording: Recording) -> None:
    """Call within a transaction."""
    learned = "SELECT fingerprint FROM takes WHERE NOT held_out UNION SELECT fingerprint FROM recordings"
    if run.db.execute(f"SELECT ? IN ({learned})", (fingerprint := recording.fingerprint(),)).fetchone()[0]:
        raise InputError(f"the run has already learned from {recording.path}, so it can't be held out")
    run.db.execute("REPLACE INTO takes VALUES (?, 1)", (fingerprint,))
