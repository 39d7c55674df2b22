"""Results as lines of JSON in a file."""

import logging
import os
from pathlib import Path

import msgspec

from sightloop.serving.results import Result

_log = logging.getLogger(__name__)


class JsonLines:
    """Opened for each line, so that the file can be rotated or deleted at any time."""

    def __init__(self, path: Path) -> None:
        self._path, self._failing = path, False

    def __call__(self, result: Result | None) -> None:
        if not result:
            return
        line = msgspec.json.encode(result) + b"\n"
        try:
            with self._path.open("ab", buffering=0) as file:
                if (written := file.write(line)) < len(line):  # The disk is full. Half a line would spoil the next.
                    os.ftruncate(file.fileno(), file.tell() - written)
                    return
            self._failing = False
        except OSError as error:
            if not self._failing:
                _log.warning(f"results are being lost: can't write {self._path}: {error.strerror}")
            self._failing = True
