"""The two consoles. Neither reads markup, so that names and paths stay as typed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

if TYPE_CHECKING:
    from sightloop.models.devices import Devices

results = Console(markup=False, highlight=False, emoji=False)
progress = Console(markup=False, highlight=False, emoji=False, stderr=True)


@contextmanager
def working() -> Iterator[Callable[[str], None]]:
    """A spinner, with a way to say what is being done."""
    with progress.status("starting") as status:
        yield lambda text: status.update(Text(text))


def announce(devices: Devices) -> None:
    if devices.fell_back:
        complain(devices.summary)
    else:
        progress.print(devices.summary, soft_wrap=True)


def complain(text: str) -> None:
    progress.print(f"sightloop: {text}", soft_wrap=True)
