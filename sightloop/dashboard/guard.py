"""Who may ask the dashboard for anything, and how much."""

import asyncio
import ipaddress
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from sightloop.dashboard.access import Access
from sightloop.dashboard.responses import refusal

MOST_BYTES = 256_000
MOST_PICTURE_BYTES = 20_000_000
_RECORDERS = "/v1/vision/"
"""Where other recorders post pictures as forms."""
_MOST_UPLOADS, _UPLOAD_SECONDS = 4, 15.0
MOST_A_SECOND = 200
_MONITORING = "/health", "/metrics"
_TOKEN_PAGE = Path(__file__).with_name("static") / "token.html"
_TOKEN_PAGE_PARTS = "/style.css", "/controls.css", "/logo.svg"
_COOKIE_SECONDS = 365 * 86400
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, access: Access) -> None:
        self._access, self._unchecked_uploads = access, asyncio.Semaphore(_MOST_UPLOADS)
        self._allowance, self._counted_at = float(MOST_A_SECOND), time.monotonic()

    async def __call__(self, request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
        response = await self._intercept(request) or await handle(request)
        response.headers.update(_HEADERS)
        return response

    async def _intercept(self, request: Request) -> Response | None:
        headers, host = request.headers, request.headers.get("host", "")
        opens_page = request.method == "GET" and request.url.path == "/" and headers.get("sec-fetch-mode") == "navigate"
        foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not opens_page
        if foreign or headers.get("origin", f"//{host}").partition("//")[2] != host:
            return refusal(403, "other sites may not use the dashboard")
        is_upload = request.method == "POST" and request.url.path.startswith(_RECORDERS)
        if is_upload and ("transfer-encoding" in headers or int(headers.get("content-length", 0)) > MOST_PICTURE_BYTES):
            return refusal(413, f"a picture must give its length, which is at most {MOST_PICTURE_BYTES} bytes")
        answer = self._log_in(request)
        if answer and not (is_upload and await self._has_api_key(request)):
            return answer
        if request.method not in ("GET", "HEAD") and not is_upload:
            if not headers.get("content-type", "").startswith("application/json"):
                return refusal(415, "a request must be JSON")
            length = headers.get("content-length", "")
            if not length.isdecimal() or int(length) > MOST_BYTES:
                return refusal(413, f"a request must give its length, which is at most {MOST_BYTES} bytes")
        now = time.monotonic()
        self._allowance = min(self._allowance + (now - self._counted_at) * MOST_A_SECOND, MOST_A_SECOND)
        self._counted_at = now
        if self._allowance < 1:
            return refusal(429, f"the limit is {MOST_A_SECOND} requests a second")
        self._allowance -= 1
        return None

    def _log_in(self, request: Request) -> Response | None:
        """None if the request has the token already, or needs none."""
        path, cookie = request.url.path, f"sightloop-{request.url.port}"
        if path == "/" and any(map(self._is_right, _tokens_in_address(request))):
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, quote(self._access.token, safe=""), _COOKIE_SECONDS, httponly=True)
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_right(bearer) or self._is_right(unquote(request.cookies.get(cookie, ""))):
            return None
        # Another site can point a name of its own at this machine, but then has no loopback name.
        is_monitor = path in _MONITORING and _is_loopback(request.headers.get("host", ""))
        if path in _TOKEN_PAGE_PARTS or (is_monitor and self._access.is_monitoring_open):
            return None
        if path == "/" or "text/html" in request.headers.get("accept", ""):
            return HTMLResponse(_TOKEN_PAGE.read_text(), 401)
        return refusal(401, "this dashboard needs its token: open the address that was printed, or send a bearer token")

    def _is_right(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), self._access.token.encode(errors="replace"))

    async def _has_api_key(self, request: Request) -> bool:
        """DeepStack's clients send it as a field of the form, so a stranger's upload has to be read."""
        with suppress(HTTPException, TimeoutError, ClientDisconnect):
            async with asyncio.timeout(_UPLOAD_SECONDS), self._unchecked_uploads:
                await request.body()  # It is then kept for the route to read again.
                async with request.form(max_files=1, max_fields=20) as form:
                    return self._is_right(str(form.get("api_key", "")))
        return False


def _tokens_in_address(request: Request) -> list[str]:
    """As a form sends it, where `+` is a space, and as it would be if it had been pasted in whole."""
    pasted = request.scope["query_string"].decode("latin-1").removeprefix("token=")
    return [request.query_params.get("token", ""), unquote(pasted), pasted]


def _is_loopback(host: str) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        return name.lower() == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
