"""The tables of a run's records. Each format's script takes those of the format before it to its own."""

import msgspec

from sightloop.core.verdict import Outcome, Verdict

NO_LIMIT = -1
"""As SQLite's LIMIT."""
MIGRATIONS = {
    2: """
CREATE TABLE IF NOT EXISTS clock (id INTEGER PRIMARY KEY CHECK (id = 0), seconds REAL NOT NULL);
CREATE TABLE IF NOT EXISTS cameras (
    id INTEGER PRIMARY KEY, name TEXT UNIQUE NOT NULL, source TEXT,
    keyframes INTEGER NOT NULL DEFAULT 0, background BLOB);
CREATE TABLE IF NOT EXISTS recordings (
    camera INTEGER, fingerprint TEXT, next_frame INTEGER NOT NULL, finished INTEGER NOT NULL,
    PRIMARY KEY (camera, fingerprint));
CREATE TABLE IF NOT EXISTS batches (
    id INTEGER PRIMARY KEY AUTOINCREMENT, camera INTEGER NOT NULL, position INTEGER NOT NULL,
    keyframes INTEGER NOT NULL, frames INTEGER NOT NULL, objects INTEGER NOT NULL, content BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS rounds (
    id INTEGER PRIMARY KEY, camera INTEGER NOT NULL, method TEXT NOT NULL, keyframes INTEGER NOT NULL,
    last INTEGER NOT NULL, verdict TEXT);
CREATE TABLE IF NOT EXISTS history (
    id INTEGER PRIMARY KEY, camera INTEGER NOT NULL, seconds REAL NOT NULL, lineup TEXT NOT NULL,
    reason TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS scores (
    history INTEGER PRIMARY KEY, heldout TEXT NOT NULL, ap50 REAL, ap50_fast REAL);
CREATE TABLE IF NOT EXISTS controls (camera INTEGER PRIMARY KEY, content TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS rejections (
    camera INTEGER, batch INTEGER, track INTEGER, content BLOB NOT NULL, PRIMARY KEY (camera, batch, track));
CREATE TABLE IF NOT EXISTS ages (batch INTEGER PRIMARY KEY, stored REAL NOT NULL);
CREATE TABLE IF NOT EXISTS estimates (
    round INTEGER PRIMARY KEY, camera INTEGER NOT NULL, seconds REAL NOT NULL, base REAL NOT NULL, best REAL NOT NULL);
CREATE TABLE IF NOT EXISTS clips (
    id INTEGER PRIMARY KEY, camera INTEGER NOT NULL, seconds REAL NOT NULL, frames INTEGER);
CREATE TABLE IF NOT EXISTS takes (fingerprint TEXT PRIMARY KEY, held_out INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS places (
    id INTEGER PRIMARY KEY, camera INTEGER NOT NULL, batch INTEGER NOT NULL, fingerprint TEXT NOT NULL,
    next_frame INTEGER);
CREATE TABLE IF NOT EXISTS intervals (history INTEGER PRIMARY KEY, low REAL NOT NULL, high REAL NOT NULL);
""",
    3: """
CREATE TABLE IF NOT EXISTS episodes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, camera INTEGER NOT NULL, recorded_at REAL NOT NULL,
    usefulness REAL NOT NULL, keyframes INTEGER NOT NULL, content BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS episodes_by_camera ON episodes (camera);
CREATE TABLE IF NOT EXISTS episode_counts (
    camera INTEGER PRIMARY KEY, labelled INTEGER NOT NULL, dropped INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS activity (id INTEGER PRIMARY KEY CHECK (id = 0), time REAL NOT NULL, content TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS live_tiers (camera INTEGER PRIMARY KEY, tier TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS tier_scores (
    history INTEGER, tier TEXT, heldout TEXT NOT NULL, ap50 REAL, low REAL, high REAL, UNIQUE (history, tier));
INSERT OR IGNORE INTO tier_scores
    SELECT history, 'best', heldout, ap50, low, high FROM scores LEFT JOIN intervals USING (history)
    UNION ALL SELECT history, 'fast', heldout, ap50_fast, NULL, NULL FROM scores
    ORDER BY 1 DESC;
""",
    4: """
CREATE TABLE IF NOT EXISTS supervisor (id INTEGER PRIMARY KEY CHECK (id = 0), address TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS history_by_camera ON history (camera);
CREATE INDEX IF NOT EXISTS rounds_by_camera ON rounds (camera);
CREATE INDEX IF NOT EXISTS waiting_rounds ON rounds (camera, method) WHERE verdict IS NULL;
CREATE INDEX IF NOT EXISTS estimates_by_camera ON estimates (camera);
CREATE INDEX IF NOT EXISTS batches_by_camera ON batches (camera);
CREATE INDEX IF NOT EXISTS places_by_camera ON places (camera, batch);
""",
    5: """
CREATE TABLE IF NOT EXISTS certificates (place TEXT PRIMARY KEY, fingerprint TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS salt (id INTEGER PRIMARY KEY CHECK (id = 0), content BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS teacher_swaps (camera INTEGER PRIMARY KEY, swap INTEGER NOT NULL);
INSERT OR IGNORE INTO salt VALUES (0, randomblob(32));
""",
    6: """
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, camera INTEGER NOT NULL, time REAL NOT NULL, event TEXT NOT NULL,
    track INTEGER NOT NULL, class TEXT NOT NULL, zone TEXT, line TEXT, direction TEXT, seconds REAL);
CREATE INDEX IF NOT EXISTS events_by_camera ON events (camera);
CREATE INDEX IF NOT EXISTS events_by_time ON events (camera, time);
CREATE TABLE IF NOT EXISTS snapshots (
    camera INTEGER, track INTEGER, time REAL NOT NULL, jpeg BLOB NOT NULL, UNIQUE (camera, track));
CREATE TABLE IF NOT EXISTS deliveries (receiver TEXT PRIMARY KEY, event INTEGER NOT NULL);
""",
    7: """
CREATE TABLE IF NOT EXISTS heldout_scores (
    history INTEGER, tier TEXT, labels TEXT NOT NULL, corrections TEXT NOT NULL, background TEXT NOT NULL,
    ap50 REAL, low REAL, high REAL, UNIQUE (history, tier));
INSERT OR IGNORE INTO heldout_scores
    SELECT history, tier, substr(heldout, 1, 64), substr(heldout, 65), '', ap50, low, high FROM tier_scores
    ORDER BY rowid;
CREATE TABLE IF NOT EXISTS given_labels (camera INTEGER PRIMARY KEY, labels TEXT);
CREATE TABLE IF NOT EXISTS live_versions (camera INTEGER PRIMARY KEY, supervisor TEXT NOT NULL, content TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS held_back (
    id INTEGER PRIMARY KEY, camera INTEGER NOT NULL, swap INTEGER NOT NULL, deployment TEXT NOT NULL,
    verdict TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS held_back_by_camera ON held_back (camera);
CREATE TABLE IF NOT EXISTS round_times (round INTEGER PRIMARY KEY, time REAL NOT NULL);
CREATE TABLE IF NOT EXISTS last_clip (id INTEGER PRIMARY KEY CHECK (id = 0), clip INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS frame_edits (
    clip INTEGER, frame INTEGER, revision TEXT NOT NULL, draft TEXT, PRIMARY KEY (clip, frame));
""",
}
"""A script may be run twice, since a kill can come between it and the change of `run.json`.

Each CREATE INDEX must be one line, for `temporary_migration_from`.
"""

OLDEST_FORMAT, FORMAT = min(MIGRATIONS), max(MIGRATIONS)


def migration_from(format: int, to: int = FORMAT) -> str:
    """The script that brings records up to date. From 0, it makes them."""
    return "".join(script for number, script in MIGRATIONS.items() if format < number <= to)


def temporary_migration_from(format: int) -> str:
    """The same for one connection, which leaves the file as it is. An index can't be temporary."""
    lines = [line for line in migration_from(format).splitlines() if not line.startswith("CREATE INDEX")]
    return "\n".join(lines).replace("CREATE TABLE", "CREATE TEMP TABLE")


def read_verdict(text: str) -> Verdict:
    """From the column of a round's verdict or a swap's reason. Formats before 4 stored words there."""
    if text.startswith("{"):
        return msgspec.json.decode(text, type=Verdict)
    if text.startswith("not trained: "):
        return Verdict(Outcome.NOT_TRAINED, reason=text.removeprefix("not trained: "))
    return Verdict(Outcome.UNKNOWN, reason=text)
