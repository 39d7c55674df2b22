"""Camera URLs, and keeping their secrets out of sight."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

from sightloop.core.errors import InputError
from sightloop.core.urls import without_path

SCHEMES = ("rtsp", "rtsps", "rtmp", "http", "https")
_DEVICE = re.compile(r"/dev/(video\d+|v4l/.+)")

_HARMLESS = re.compile(
    r"(cam|camera|channel|chn|fps|monitor|profile|resolution|src|stream|subtype)=[a-z\d.-]*", re.IGNORECASE
)
_SECRET_IN_PATH = re.compile(r"(pass\w*|pwd|token|key|auth\w*|secret)=.*", re.IGNORECASE)
_HOW_TO_LOG_IN = (
    "Percent-encode the password (@ is %40, # is %23, / is %2F, ? is %3F, % is %25), "
    "or leave it out of the URL and set SIGHTLOOP_USER and SIGHTLOOP_PASSWORD"
)


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    """For opening the camera and nothing else."""
    identity: str = field(repr=False)
    """It stays the same when the password changes. Its path may be a secret, so a run keeps only a hash of that."""

    @property
    def scheme(self) -> str:
        return self.identity.partition(":")[0]

    def __str__(self) -> str:
        return without_path(self.identity)


def parse_device(name: str) -> Address | None:
    """A USB camera, if that is what it names."""
    return Address(name, f"usb:{name}") if _DEVICE.fullmatch(name) else None


def is_url(text: str) -> bool:
    return "://" in text


def parse_address(text: str, user: str | None = None, password: str | None = None) -> Address:
    """`user` and `password` are taken literally, and used if the URL has none. No error repeats the URL."""
    scheme, _, rest = text.strip().partition("://")
    scheme = scheme.lower()
    if scheme == "srt":
        raise InputError("PyAV's FFmpeg is built without SRT: have a relay such as MediaMTX offer the stream as RTSP")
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
    return Address(f"{scheme}://{login}{place}", f"{scheme}://{without_secrets(place)}")


def without_secrets(text: str) -> str:
    """For any text that may be a URL. Makers name secrets freely, so of a query only what picks a stream stays."""
    path, mark, query = re.sub(r":.*@", ":***@", text).partition("?")
    shown = (pair if _HARMLESS.fullmatch(pair) else "***" for pair in query.split("&") if pair)
    return _SECRET_IN_PATH.sub(r"\1=***", path) + mark + "&".join(shown)
