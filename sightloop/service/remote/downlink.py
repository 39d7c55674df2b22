"""At the teacher, this takes the cameras' place: it feeds the labeller, and hands out what the gate has passed."""

import msgspec

from sightloop.adapter.controls import why_not_learning
from sightloop.config import Settings
from sightloop.models.history import History
from sightloop.run import Camera, Run
from sightloop.service.messages import Picked
from sightloop.service.remote.keys import read_keys
from sightloop.service.remote.parcel import pack
from sightloop.service.remote.protocol import MOST_UP, Call, Envelope, Reply, terms_of
from sightloop.service.steering import follow
from sightloop.service.workers.context import Context
from sightloop.stream.transport import Curve, Inbox, Outbox

_MOST_CAMERAS = 1000
"""Of one site."""


def receive(context: Context, address: str) -> None:
    settings = context.plan.settings
    assert settings.keys
    keys = read_keys(settings.keys, teaching=True)
    sites = {key: name for name, key in keys.peers.items()}
    inbox = Inbox(f"tcp://{address}", Envelope, 4, Curve(keys.secret, list(sites), MOST_UP))
    desk = Desk(Run(context.plan.folder), settings, context.outbox("labeller", depth=4))
    while True:
        context.beat()
        try:
            if envelope := inbox.receive(0.5):
                inbox.reply(desk.answer(sites[inbox.peer], envelope))
        except (msgspec.DecodeError, ValueError, OSError) as error:
            # Taken, so that it isn't sent again and again.
            inbox.reply(Reply(f"it refused a message: {error}", taken=True))


class Desk:
    def __init__(self, run: Run, settings: Settings, labeller: Outbox) -> None:
        self._run, self._terms, self._labeller = run, terms_of(run, settings), labeller
        self._latest: dict[int, tuple[int, int]] = {}

    def answer(self, site: str, envelope: Envelope) -> Reply:
        if envelope.terms != self._terms:
            return Reply(f"it has {self._terms}, and this site has {envelope.terms[:300]}")
        call = msgspec.msgpack.decode(envelope.call, type=Call)
        camera, upload = self._camera(site, call), call.upload
        # A reply can be lost after its keyframe was taken.
        if upload and self._latest.get(camera.id) != (mark := (upload.frame.take, upload.frame.index)):
            picked = Picked(camera.id, upload.keyframe(len(self._run.classes)))
            if not why_not_learning(self._run, camera) and not self._labeller.send(picked):
                return Reply()
            self._latest[camera.id] = mark
        return Reply(taken=True, parcel=pack(self._run, camera, call.known))

    def _camera(self, site: str, call: Call) -> Camera:
        """Named after its site, so that no site can reach another's."""
        run, name, own = self._run, f"{site}/{call.camera[:64]}", call.controls
        known = {each.name: each for each in run.cameras() if each.name.startswith(f"{site}/")}
        if not (camera := known.get(name)):
            if len(known) >= _MOST_CAMERAS:
                raise ValueError(f"a site may have at most {_MOST_CAMERAS} cameras")
            with run.transaction():
                History(run, camera := run.register(name, None)).begin(run.seconds)
        follow(run, camera, masks=own.masks, unwanted=own.unwanted, erasures=own.erasures)
        return camera
