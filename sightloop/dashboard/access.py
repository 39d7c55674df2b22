"""The token that the dashboard asks for."""

import logging
import os
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sightloop.config import Settings
from sightloop.core.errors import InputError
from sightloop.core.files import write_atomically

_log = logging.getLogger(__name__)

TOKEN_FILE = "token"
_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Access:
    token: str = field(repr=False)
    is_monitoring_open: bool = False
    """Whether `/health` and `/metrics` answer without the token, to a request that names a loopback host."""


def own_token(settings: Settings) -> str | None:
    """The one that the user has set, if any."""
    token = settings.token or os.environ.get("SIGHTLOOP_TOKEN")
    if token and len(token) < _SHORTEST_TOKEN:
        raise InputError(f"SIGHTLOOP_TOKEN must have at least {_SHORTEST_TOKEN} characters")
    return token or None


def run_token(folder: Path) -> str:
    """The run's own. It is made if the run has none, or a damaged one."""
    path = folder / TOKEN_FILE
    with suppress(FileNotFoundError):
        stored = path.read_text(errors="replace").strip()
        if len(stored) >= _SHORTEST_TOKEN and re.fullmatch(r"[!-~]+", stored):
            return stored
    token = secrets.token_urlsafe(24)
    try:
        write_atomically(path, f"{token}\n".encode(), 0o600)
    except OSError as error:
        _log.warning(f"the dashboard's token can't be kept in {path}, so it will change: {error.strerror}")
    return token
