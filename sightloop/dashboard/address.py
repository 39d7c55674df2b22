"""Where the dashboard listens, and whether that calls for a token."""

import ipaddress
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote

from sightloop.config import Settings
from sightloop.core.errors import InputError
from sightloop.service.processes import Worker

PORT = 8470
_SHORTEST_TOKEN = 16


@contextmanager
def dashboard_worker(settings: Settings) -> Iterator[tuple[str, list[Worker]]]:
    """The address to show, and the worker if there is to be one. The socket outlives the worker's restarts."""
    if settings.dashboard.lower() in ("off", "false", "no"):
        yield "", []
        return
    with _listen(settings.dashboard) as listener:
        host, port = listener.getsockname()[:2]
        token, address = settings.token or os.environ.get("SIGHTLOOP_TOKEN"), ipaddress.ip_address(host)
        if token and len(token) < _SHORTEST_TOKEN:
            raise InputError(f"SIGHTLOOP_TOKEN must have at least {_SHORTEST_TOKEN} characters")
        # A token of the user's own is a secret, and isn't printed.
        query = "?token=YOUR_TOKEN" if token else ""
        if not token and not address.is_loopback:
            token = secrets.token_urlsafe(24)
            query = f"?token={quote(token)}"
        shown = f"[{host}]" if address.version == 6 else host
        if address.is_unspecified:
            shown = socket.gethostname()
        yield f"http://{shown}:{port}/{query}", [Worker("dashboard", "dashboard.worker:serve", 30, (listener, token))]


def _listen(wanted: str) -> socket.socket:
    if wanted == "auto":
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", PORT))
        return socket.create_server(("127.0.0.1", 0))
    host, _, port = wanted.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise InputError(f"the dashboard's address must be a port, HOST:PORT or off, not {wanted}")
    host = host.strip("[]") or "127.0.0.1"
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, int(port)), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        raise InputError(
            f"the dashboard can't listen on {wanted}: {(error.strerror or '').partition(' (')[0]}"
        ) from None
