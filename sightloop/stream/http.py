"""Fetching a camera's video over HTTP for FFmpeg, whose own client would accept any certificate and obey proxies."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import av
import httpx2
from av.container import InputContainer

from sightloop.stream.failures import NO_STREAM, NO_VIDEO, CameraDown, WrongLogin
from sightloop.stream.tls import CertificateCheck, checking_context

_PLAYLIST = b"#EXTM3U"
_PLAYLIST_SECONDS = 30.0
"""How long a playlist may list nothing new."""


class _Body:
    """A response as a file that gives what has arrived, and doesn't wait for more."""

    def __init__(self, response: httpx2.Response) -> None:
        self.url, self.close = str(response.url), response.close
        self._chunks, self._unread = response.iter_bytes(), b""
        self.deadline = math.inf

    def peek(self) -> bytes:
        if time.monotonic() > self.deadline:
            raise CameraDown(NO_VIDEO)
        with _plain_errors():
            self._unread = self._unread or next(self._chunks, b"")
        return self._unread

    def read(self, size: int) -> bytes:
        unread = self.peek()
        self._unread = unread[size:]
        return unread[:size]


class HttpCamera:
    """Its login goes only to its own scheme, host and port, and only once it has been asked for."""

    def __init__(self, url: str, check: CertificateCheck, open_seconds: float, read_seconds: float) -> None:
        parsed = httpx2.URL(url)
        self._login = (parsed.username, parsed.password) if parsed.username else None
        self._url, self._auth = parsed.copy_with(userinfo=b""), httpx2.Auth()
        self._open_seconds = open_seconds
        timeout = httpx2.Timeout(read_seconds, connect=open_seconds)
        self._client = httpx2.Client(
            verify=checking_context(check), trust_env=False, timeout=timeout, follow_redirects=True
        )

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def open(self, options: dict[str, str]) -> Iterator[InputContainer]:
        """A stream, a single picture or an HLS playlist."""
        with closing(self._get(self._url)) as body:
            arguments: dict[str, Any] = {"file": body, "options": {**options, "protocol_whitelist": "none"}}
            if body.peek().startswith(_PLAYLIST):
                arguments["options"] |= {"http_persistent": "0", "http_multiple": "0", "extension_picky": "0"}
                arguments |= {"file": body.url, "format": "hls", "timeout": _PLAYLIST_SECONDS}
                arguments["io_open"] = self._get_part
            # FFmpeg would go on probing a trickle of something that isn't video.
            body.deadline = time.monotonic() + self._open_seconds
            with av.open(**arguments, mode="r") as container:
                body.deadline = math.inf
                yield container

    def _get_part(self, url: str, _flags: int, options: dict[str, str]) -> _Body:
        """A playlist may name its segments as ranges of one file."""
        headers = {}
        if "end_offset" in options:
            headers["Range"] = f"bytes={options.get('offset', 0)}-{int(options['end_offset']) - 1}"
        return self._get(httpx2.URL(url), headers)

    def _get(self, url: httpx2.URL, headers: dict[str, str] | None = None) -> _Body:
        response = self._send(url, headers)
        if response.status_code == 401 and self._login and self._is_own(response.url):
            response.close()
            offers_digest = "digest" in response.headers.get("www-authenticate", "").lower()
            self._auth = (httpx2.DigestAuth if offers_digest else httpx2.BasicAuth)(*self._login)
            response = self._send(response.url, headers)
        if response.is_success:
            return _Body(response)
        response.close()
        if response.status_code in (401, 403):
            raise WrongLogin
        raise CameraDown(NO_STREAM if response.status_code == 404 else f"it answers with status {response.status_code}")

    def _send(self, url: httpx2.URL, headers: dict[str, str] | None) -> httpx2.Response:
        auth = self._auth if self._is_own(url) else None
        with _plain_errors():
            return self._client.send(self._client.build_request("GET", url, headers=headers), auth=auth, stream=True)

    def _is_own(self, url: httpx2.URL) -> bool:
        """A camera may send its plain address on to its own encrypted one."""
        own = self._url
        is_upgrade = (own.scheme, url.scheme) == ("http", "https")
        return url.host == own.host and (is_upgrade or (url.scheme, url.port) == (own.scheme, own.port))


@contextmanager
def _plain_errors() -> Iterator[None]:
    """The client's errors may carry the URL."""
    try:
        yield
    except httpx2.TimeoutException:
        raise CameraDown(NO_VIDEO) from None
    except httpx2.ConnectError as error:
        raise CameraDown(str(error).rpartition("] ")[2].lower()) from None
    except httpx2.HTTPError, httpx2.InvalidURL:
        raise CameraDown("its answer broke off, or isn't HTTP") from None
