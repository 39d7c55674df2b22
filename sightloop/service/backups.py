"""Keeping a running service's backup recent."""

import threading
import time
from pathlib import Path

from sightloop.storage.recovery import write_backup

_USUAL_SECONDS = 600.0
_MOST_SHARE = 0.01
"""Of the time. A run with years of history takes seconds to copy."""


class Backups:
    """It copies on a thread of its own: soon after each change that it is told of, and every few minutes anyway."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._thread = folder, threading.Thread()
        self._allowed_at = self._due_at = 0.0

    def note_change(self) -> None:
        self._due_at = 0.0

    def start_if_due(self) -> None:
        if not self._thread.is_alive() and time.monotonic() >= max(self._due_at, self._allowed_at):
            self._due_at = time.monotonic() + _USUAL_SECONDS
            self._thread = threading.Thread(target=self._write, daemon=True)
            self._thread.start()

    def wait(self) -> None:
        if self._thread.is_alive():
            self._thread.join()

    def _write(self) -> None:
        started = time.thread_time()
        write_backup(self._folder)
        self._allowed_at = time.monotonic() + (time.thread_time() - started) / _MOST_SHARE
