"""The certificates that a run trusts, by the host and port of each camera that speaks TLS."""

from sightloop.storage.run import Run


def trusted_fingerprint(run: Run, place: str) -> str | None:
    row = run.db.execute("SELECT fingerprint FROM certificates WHERE place = ?", (place,)).fetchone()
    return row[0] if row else None


def trust_certificate(run: Run, place: str, fingerprint: str) -> None:
    run.db.execute("REPLACE INTO certificates VALUES (?, ?)", (place, fingerprint))


def trusted_certificates(run: Run) -> dict[str, str]:
    """Each fingerprint, by its place."""
    return dict(run.db.execute("SELECT place, fingerprint FROM certificates"))
