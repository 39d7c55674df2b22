"""Why a camera is down, in words that never hold its URL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import av

from sightloop.stream.tls import ChangedCertificate

NO_STREAM, NO_VIDEO = "no stream at that path", "no video arrives"


class CameraDown(Exception):
    pass


class WrongLogin(CameraDown):
    def __str__(self) -> str:
        return "wrong user name or password"


class Untrusted(CameraDown):
    pass


@contextmanager
def explained() -> Iterator[None]:
    """Raises `CameraDown` for any failure of a connection. PyAV's errors carry the whole URL."""
    try:
        yield
    except av.HTTPUnauthorizedError, av.HTTPForbiddenError:
        raise WrongLogin from None
    except av.HTTPNotFoundError:
        raise CameraDown(NO_STREAM) from None
    except av.ExitError, av.InvalidDataError, TimeoutError:
        raise CameraDown(NO_VIDEO) from None
    except (av.FFmpegError, OSError) as error:
        raise CameraDown((error.strerror or "failed").lower()) from None
    except sqlite3.Error as error:
        raise CameraDown(f"its certificate can't be checked against the run: {error}") from None
    except ChangedCertificate as error:
        raise Untrusted(error) from None
