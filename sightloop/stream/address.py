"""Camera URLs, and keeping their secrets out of sight."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

from sightloop.errors import InputError

SCHEMES = ("rtsp", "rtsps", "http", "https")

_HARMLESS_KEYS = {"camera", "channel", "chn", "fps", "profile", "resolution", "stream", "subtype"}
_SECRET_IN_PATH = re.compile(r"(pass\w*|pwd|token|key|auth\w*|secret)=.*", re.IGNORECASE)
_HOW_TO_LOG_IN = (
    "Percent-encode the password (@ is %40, # is %23, / is %2F, ? is %3F, % is %25), "
    "or leave it out of the URL and set SIGHTLOOP_USER and SIGHTLOOP_PASSWORD"
)


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    """For opening the camera and nothing else."""
    shown: str

    def __str__(self) -> str:
        return self.shown


def is_url(text: str) -> bool:
    return "://" in text


def parse_address(text: str, user: str | None = None, password: str | None = None) -> Address:
    """`user` and `password` are taken literally, and used if the URL has none. No error repeats the URL."""
    scheme, _, rest = text.strip().partition("://")
    scheme = scheme.lower()
    if scheme not in SCHEMES:
        raise InputError(f"a camera URL must start with {', '.join(name + '://' for name in SCHEMES)}")
    login, _, place = rest.rpartition("@")
    # An @ beyond the first slash is either part of the path or the end of a password that holds a slash.
    if re.search(r"[@/?#]|%(?![0-9a-fA-F]{2})", login) or "#" in place:
        raise InputError(f"a camera URL is ambiguous, so it was not opened. {_HOW_TO_LOG_IN}")
    try:
        parts = urlsplit(f"{scheme}://{place}")
        usable = bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError("a camera URL has no valid host and port")

    named, colon, secret = login.partition(":")
    user = unquote(named) or user
    password = unquote(secret) if colon else password
    login = f"{quote(user, safe='')}:{quote(password or '', safe='')}@" if user else ""
    path = _SECRET_IN_PATH.sub(r"\1=***", parts.path)
    return Address(f"{scheme}://{login}{place}", f"{scheme}://{parts.netloc}{path}{_shown_query(parts.query)}")


def _shown_query(query: str) -> str:
    """Makers name their secrets freely, so only what is known to pick a stream is shown."""
    pairs = query.split("&") if query else []
    return "?" * bool(pairs) + "&".join(
        pair if pair.partition("=")[0].lower() in _HARMLESS_KEYS else "***" for pair in pairs
    )
