"""Where the dashboard listens, and the address that is shown for it."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from sightloop.config import Settings
from sightloop.core.errors import InputError
from sightloop.dashboard.access import Access, own_token, run_token
from sightloop.service.processes import Worker

PORT = 8470


@dataclass(frozen=True)
class Dashboard:
    """Its socket is opened before the run is touched, and outlives the worker's restarts."""

    listener: socket.socket
    own_token: str | None = field(repr=False)

    def for_run(self, folder: Path) -> tuple[str, Worker]:
        """The address to show, and the worker that serves it. The run must exist."""
        host, port = self.listener.getsockname()[:2]
        address = ipaddress.ip_address(host)
        if self.own_token:  # It is a secret, and isn't printed.
            access, shown_token = Access(self.own_token), "YOUR_TOKEN"
        else:
            access = Access(run_token(folder), is_monitoring_open=address.is_loopback)
            shown_token = quote(access.token, safe="")
        shown_host = f"[{host}]" if address.version == 6 else host
        if address.is_unspecified:
            shown_host = socket.gethostname()
        worker = Worker("dashboard", "dashboard.worker:serve", 30, (self.listener, access))
        return f"http://{shown_host}:{port}/?token={shown_token}", worker


@contextmanager
def open_dashboard(settings: Settings) -> Iterator[Dashboard | None]:
    """None if it is switched off."""
    if settings.dashboard.lower() in ("off", "false", "no"):
        yield None
        return
    with _listen(settings.dashboard) as listener:
        yield Dashboard(listener, own_token(settings))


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
