"""Who may ask the dashboard for anything, and how much."""

import asyncio
import ipaddress
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import quote, unquote

from fastapi import Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

MOST_BYTES = 256_000
MOST_PICTURE_BYTES = 20_000_000
_RECORDERS = "/v1/vision/"
"""Where other recorders post pictures as forms."""
_MOST_UPLOADS, _UPLOAD_SECONDS = 4, 15.0
MOST_A_SECOND = 200
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, token: str | None) -> None:
        self._token, self._unchecked_uploads = token, asyncio.Semaphore(_MOST_UPLOADS)
        self._allowance, self._counted_at = float(MOST_A_SECOND), time.monotonic()

    async def __call__(self, request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
        response = await self._intercept(request) or await handle(request)
        response.headers.update(_HEADERS)
        return response

    async def _intercept(self, request: Request) -> Response | None:
        headers, host = request.headers, request.headers.get("host", "")
        # Another site can point a name of its own at this machine, but then has neither a loopback name nor the token.
        if not self._token and not _is_loopback(host):
            return _refusal(403, "without a token, the dashboard answers only to a loopback address or localhost")
        opens_page = request.method == "GET" and request.url.path == "/" and headers.get("sec-fetch-mode") == "navigate"
        foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not opens_page
        if foreign or headers.get("origin", f"//{host}").partition("//")[2] != host:
            return _refusal(403, "other sites may not use the dashboard")
        is_upload = request.method == "POST" and request.url.path.startswith(_RECORDERS)
        if is_upload and ("transfer-encoding" in headers or int(headers.get("content-length", 0)) > MOST_PICTURE_BYTES):
            return _refusal(413, f"a picture must give its length, which is at most {MOST_PICTURE_BYTES} bytes")
        answer = self._log_in(request, self._token) if self._token else None
        if answer and not (is_upload and await self._has_api_key(request)):
            return answer
        if request.method not in ("GET", "HEAD") and not is_upload:
            if not headers.get("content-type", "").startswith("application/json"):
                return _refusal(415, "a request must be JSON")
            length = headers.get("content-length", "")
            if not length.isdecimal() or int(length) > MOST_BYTES:
                return _refusal(413, f"a request must give its length, which is at most {MOST_BYTES} bytes")
        now = time.monotonic()
        self._allowance = min(self._allowance + (now - self._counted_at) * MOST_A_SECOND, MOST_A_SECOND)
        self._counted_at = now
        if self._allowance < 1:
            return _refusal(429, f"the limit is {MOST_A_SECOND} requests a second")
        self._allowance -= 1
        return None

    def _log_in(self, request: Request, token: str) -> Response | None:
        """None if the request has the token already."""
        cookie = f"sightloop-{request.url.port}"

        if request.url.path == "/" and self._is_right(request.query_params.get("token", "")):
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, quote(token), max_age=365 * 86400, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_right(bearer) or self._is_right(unquote(request.cookies.get(cookie, ""))):
            return None
        return _refusal(401, "this dashboard needs its token: open /?token=TOKEN, or send it as a bearer token")

    def _is_right(self, given: str) -> bool:
        return bool(self._token) and secrets.compare_digest(given.encode(errors="replace"), str(self._token).encode())

    async def _has_api_key(self, request: Request) -> bool:
        """DeepStack's clients send it as a field of the form, so a stranger's upload has to be read."""
        with suppress(HTTPException, TimeoutError, ClientDisconnect):
            async with asyncio.timeout(_UPLOAD_SECONDS), self._unchecked_uploads:
                await request.body()  # It is then kept for the route to read again.
                async with request.form(max_files=1, max_fields=20) as form:
                    return self._is_right(str(form.get("api_key", "")))
        return False


def _is_loopback(host: str) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        return name.lower() == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _refusal(status: int, why: str) -> Response:
    return JSONResponse({"detail": why}, status)
