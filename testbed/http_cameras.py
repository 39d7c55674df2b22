"""Cameras that speak HTTP, on loopback."""

import contextlib
import hashlib
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import parse_http_list, parse_keqv_list

from sightloop.core.pictures import compress
from sightloop.stream.simulated import SimulatedCamera

USER, PASSWORD = "me", "s3cret"
CHALLENGE = 'Digest realm="camera", nonce="1234", algorithm=SHA-256, qop="auth"'


def self_signed(openssl, path, name="DNS:camera.example"):
    """A file with a new key and its certificate."""
    options = "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test"
    options += "-addext", f"subjectAltName={name}"
    subprocess.run([openssl, "req", *options, "-keyout", path, "-out", path], check=True, capture_output=True)
    return path


def is_right_digest(method, authorization):
    """Whether it answers `CHALLENGE`."""

    def sha256(*parts):
        return hashlib.sha256(":".join(parts).encode()).hexdigest()

    if not authorization.startswith("Digest "):
        return False
    given = parse_keqv_list(parse_http_list(authorization.removeprefix("Digest ")))
    login, request = sha256(USER, "camera", PASSWORD), sha256(method, given["uri"])
    return given["response"] == sha256(login, "1234", given["nc"], given["cnonce"], "auth", request)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, authorization = self.server, self.headers.get("Authorization", "")
        server.requests.append((self.path, authorization))
        if server.needs_login and not is_right_digest("GET", authorization):
            self._send(401, b"", {"WWW-Authenticate": CHALLENGE})
        elif self.path in ("/video", "/stalling"):
            part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
            kind = {"Content-Type": "multipart/x-mixed-replace; boundary=frame"}
            self._send(200, part % (len(server.jpeg), server.jpeg) * 40, kind)
            server.done.wait(30 * (self.path == "/stalling"))
        elif self.path == "/snapshot":
            self._send(200, server.jpeg, {"Content-Type": "image/jpeg"})
        elif self.path in server.files and (wanted := self.headers.get("Range")):
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            self._send(206, server.files[self.path][first : last + 1], {})
        elif self.path in server.files:
            self._send(200, server.files[self.path], {})
        else:
            self._send(404, b"", {})

    def _send(self, status, body, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def http_camera(needs_login=True, certificate=None, port=0, newest_tls=ssl.TLSVersion.MAXIMUM_SUPPORTED):
    """`/video` sends 40 frames and hangs up, `/stalling` then falls silent, and `/snapshot` sends one.

    The server serves its `files` too, by path, and notes its `requests`.
    """
    with ThreadingHTTPServer(("127.0.0.1", port), _Handler) as server:
        server.needs_login, server.requests, server.files, server.done = needs_login, [], {}, threading.Event()
        server.jpeg = compress(SimulatedCamera().frame(0).image)
        server.url = f"{'https' if certificate else 'http'}://{USER}:{PASSWORD}@127.0.0.1:{server.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.set_ciphers("DEFAULT:@SECLEVEL=0")
            context.minimum_version, context.maximum_version = ssl.TLSVersion.MINIMUM_SUPPORTED, newest_tls
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.done.set()
            server.shutdown()
