"""At the teacher, this takes the cameras' place: it stores episodes, and hands out what the gate has passed."""

import msgspec

from sightloop.config import Settings
from sightloop.core.codec import digest
from sightloop.owner.steering import copy_controls
from sightloop.service.remote.bundle import pack
from sightloop.service.remote.keys import read_keys
from sightloop.service.remote.protocol import MOST_UP, Call, Envelope, Reply, check_episode, compatibility_key
from sightloop.service.workers.context import Context
from sightloop.storage.controls import why_not_learning
from sightloop.storage.episodes import EpisodeStore
from sightloop.storage.history import History
from sightloop.storage.run import Camera, Run
from sightloop.stream.changes import announce_change
from sightloop.stream.transport import Curve, Inbox

_MOST_CAMERAS = 1000
"""Of one site."""


def receive(context: Context, address: str) -> None:
    settings = context.plan.settings
    assert settings.keys
    keys = read_keys(settings.keys, teaching=True)
    sites = {key: name for name, key in keys.peers.items()}
    inbox = Inbox(f"tcp://{address}", Envelope, 4, Curve(keys.secret, list(sites), MOST_UP))
    handler = SiteHandler(Run(context.plan.folder), settings)
    while True:
        context.heartbeat()
        try:
            if envelope := inbox.receive(0.5):
                inbox.reply(handler.answer(sites[inbox.peer], envelope))
        except (msgspec.DecodeError, ValueError, OSError) as error:
            # Taken, so that it isn't sent again and again.
            inbox.reply(Reply(f"it refused a message: {error}", taken=True))


class SiteHandler:
    def __init__(self, run: Run, settings: Settings) -> None:
        self._run, self._settings, self._terms = run, settings, compatibility_key(run, settings)
        self._latest: dict[int, str] = {}

    def answer(self, site: str, envelope: Envelope) -> Reply:
        if envelope.terms != self._terms:
            return Reply(f"it has {self._terms}, and this site has {envelope.terms[:300]}")
        call = msgspec.msgpack.decode(envelope.call, type=Call)
        run, camera, episode = self._run, self._camera(site, call), call.episode
        taken = not why_not_learning(run, camera)
        # A reply can be lost after its episode was taken.
        mark = digest(episode.frames[:1]) if episode else ""
        if taken and episode and self._latest.get(camera.id) != mark:
            check_episode(episode)
            with run.transaction():
                EpisodeStore(run, camera).add(episode, self._settings.episode_bytes)
            self._latest[camera.id] = mark
            announce_change(run, camera)
        return Reply(taken=taken, bundle=pack(run, camera, call.known))

    def _camera(self, site: str, call: Call) -> Camera:
        """Named after its site, so that no site can reach another's."""
        run, name, own = self._run, f"{site}/{call.camera[:64]}", call.controls
        known = {each.name: each for each in run.cameras() if each.name.startswith(f"{site}/")}
        if not (camera := known.get(name)):
            if len(known) >= _MOST_CAMERAS:
                raise ValueError(f"a site may have at most {_MOST_CAMERAS} cameras")
            with run.transaction():
                camera = run.register(name, None)
                History(run, camera).begin()
        copy_controls(run, camera, masks=own.masks, unwanted=own.unwanted, erasures=own.erasures)
        return camera
