"""Damaging a run's records as a failing disk would."""

import sqlite3
from contextlib import closing


def spoil(path, how):
    """`how` is a table's name, `missing`, `empty`, `header` or `cut`."""
    content = path.read_bytes()
    with closing(sqlite3.connect(path)) as records:
        pages = dict(records.execute("SELECT name, rootpage FROM sqlite_master"))
    if how == "missing":
        path.unlink()
    elif how in pages:
        start = (pages[how] - 1) * 4096
        path.write_bytes(content[:start] + b"\xff" * 4096 + content[start + 4096 :])
    else:
        path.write_bytes({"empty": b"", "header": bytes(100) + content[100:], "cut": content[: len(content) // 2]}[how])
