"""Telling a running service that a camera's records have changed, from any process on its machine."""

from contextlib import closing

from msgspec import Struct

from sightloop.storage.activity import read_supervisor_address
from sightloop.storage.run import Camera, Run
from sightloop.stream.transport import Outbox, is_listening

_REPLY_SECONDS = 1.0


class Changed(Struct, tag=True):
    """To the supervisor, which passes it on. Whoever gets it reads that camera's records again."""

    camera: int


def running_supervisor(run: Run) -> str | None:
    """Its address."""
    address = read_supervisor_address(run)
    return address if address and is_listening(address) else None


def announce_change(run: Run, camera: Camera) -> None:
    """Call after the transaction. If the message is lost, workers find the change when they next check."""
    if address := running_supervisor(run):
        with closing(Outbox(address)) as outbox:
            outbox.ask(Changed(camera.id), bool, _REPLY_SECONDS)
