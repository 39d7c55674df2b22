"""TLS to cameras, which mostly sign their own certificates: the first one seen is trusted from then on."""

import hashlib
import selectors
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sightloop.storage.certificates import trust_certificate, trusted_fingerprint
from sightloop.storage.run import Run

CertificateCheck = Callable[[str, int, str], None]
"""From a host, a port and a SHA-256 fingerprint. It raises `ChangedCertificate` to refuse."""
_SECONDS = 8.0


class ChangedCertificate(Exception):
    pass


def check_against_run(folder: Path) -> CertificateCheck:
    """A changed certificate is taken only if an authority that this machine trusts has signed it for that host."""

    def check(host: str, port: int, fingerprint: str) -> None:
        place = f"{host}:{port}"
        with Run(folder, changing=True) as run:
            trusted = trusted_fingerprint(run, place)
            if trusted == fingerprint:
                return
            if trusted and _signed_fingerprint(host, port) != fingerprint:
                raise ChangedCertificate(
                    "its certificate has changed, so nothing was sent to it. If you reset or replaced the camera, run: "
                    f"sightloop trust {place} {fingerprint} --run {folder}"
                )
            trust_certificate(run, place, fingerprint)

    return check


def checking_context(check: CertificateCheck) -> ssl.SSLContext:
    """Its sockets pass the check as a part of their handshake, before anything can be sent."""

    class CheckedSocket(ssl.SSLSocket):
        def do_handshake(self, block: bool = False) -> None:
            super().do_handshake(block)
            check(str(self.server_hostname), self.getpeername()[1], _fingerprint(self))

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    # Many cameras have old protocols and short keys, and the other choice is no encryption at all.
    context.set_ciphers("DEFAULT:!aNULL:!eNULL:@SECLEVEL=0")
    context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
    context.options |= ssl.OP_LEGACY_SERVER_CONNECT
    context.sslsocket_class = CheckedSocket
    return context


@contextmanager
def tunnel(host: str, port: int, check: CertificateCheck) -> Iterator[int]:
    """A port on loopback for one plain connection to the camera. FFmpeg's own TLS can't check a fingerprint."""
    with _connect(host, port, checking_context(check)) as camera, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(_SECONDS)
        threading.Thread(target=_relay, args=(listener, camera), daemon=True).start()
        yield listener.getsockname()[1]


def _relay(listener: socket.socket, camera: ssl.SSLSocket) -> None:
    """Until either side closes."""
    with suppress(OSError, ValueError), listener.accept()[0] as client, selectors.DefaultSelector() as selector:
        listener.close()
        selector.register(client, selectors.EVENT_READ, (client, camera))
        selector.register(camera, selectors.EVENT_READ, (camera, client))
        while True:
            for key, _ in selector.select():
                source, target = key.data
                # TLS's own messages make the socket readable with nothing to read.
                source.setblocking(False)
                with suppress(ssl.SSLWantReadError):
                    if not (data := source.recv(1 << 16)):
                        return
                    target.settimeout(_SECONDS)
                    target.sendall(data)


def _connect(host: str, port: int, context: ssl.SSLContext) -> ssl.SSLSocket:
    with socket.create_connection((host, port), _SECONDS) as plain:
        return context.wrap_socket(plain, server_hostname=host)


def _signed_fingerprint(host: str, port: int) -> str | None:
    with suppress(OSError), _connect(host, port, ssl.create_default_context()) as verified:
        return _fingerprint(verified)
    return None


def _fingerprint(connection: ssl.SSLSocket) -> str:
    return hashlib.sha256(connection.getpeercert(binary_form=True) or b"").hexdigest()
