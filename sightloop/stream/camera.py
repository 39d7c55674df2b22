"""Live cameras: connecting again, for ever, and saying what state the link is in."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sightloop.core.types import Frame
from sightloop.stream.address import Address
from sightloop.stream.connection import Connection
from sightloop.stream.failures import CameraDown, Untrusted, WrongLogin
from sightloop.stream.tls import CertificateCheck

LONGEST_RETRY = 3.0
REFUSED_RETRY = 60.0
"""Cameras lock an account that fails to log in too often."""


@dataclass(frozen=True)
class Link:
    """The state of the connection. It never holds a URL."""

    state: str
    refused: bool = False


def read_camera(
    address: Address, check: CertificateCheck, report: Callable[[Link], None], complain: Callable[[str], None]
) -> Iterator[Frame]:
    """`report` is called with every packet and every failure. `complain` hears once of each changed certificate."""
    failures, complaint = 0, ""
    # A restarted decoder must not reuse a segment's number.
    for segment in itertools.count(time.time_ns()):
        connection = Connection(address, check, segment)

        def heard(connection: Connection = connection) -> None:
            report(Link("up") if connection.count else Link("waiting for a keyframe"))

        try:
            yield from connection.frames(heard)
        except Untrusted as error:
            link = Link("down: its certificate has changed")
            if complaint != str(error):
                complaint = str(error)
                complain(f"{address}: {error}")
        except CameraDown as error:
            link = Link(f"down: {error}", refused=isinstance(error, WrongLogin))
        failures = 1 if connection.count else failures + 1
        retry = time.monotonic() + (REFUSED_RETRY if link.refused else min(failures / 2, LONGEST_RETRY))
        while time.monotonic() < retry:
            report(link)
            time.sleep(0.25)
