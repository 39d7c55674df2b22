"""The two consoles. Neither reads markup, so that names and paths stay as typed."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

log = logging.getLogger("sightloop")
results = Console(markup=False, highlight=False, emoji=False)
progress = Console(markup=False, highlight=False, emoji=False, stderr=True)


@contextmanager
def working() -> Iterator[Callable[[str], None]]:
    """A spinner, with a way to say what is being done."""
    with progress.status("starting") as status:
        yield lambda text: status.update(Text(text))


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "sightloop: " if record.levelno >= logging.WARNING else ""
        progress.print(prefix + record.getMessage(), soft_wrap=True)


def start_logging() -> None:
    """On standard error. `--verbose` lowers the level."""
    log.handlers, log.propagate = [_Handler()], False
    log.setLevel(logging.INFO)
