"""At a site, this takes the learner's place: episodes go to the teacher, and promoted versions come back."""

import sqlite3
import threading
import time
from contextlib import suppress

import msgspec

from sightloop.core.episode import Episode
from sightloop.service.messages import Finished, SourceEnded
from sightloop.service.remote.bundle import unpack
from sightloop.service.remote.keys import TEACHER, read_keys
from sightloop.service.remote.protocol import MOST_DOWN, Call, Envelope, Reply, compatibility_key
from sightloop.service.workers.context import Context
from sightloop.service.workers.learner import ActivityReporter
from sightloop.storage.activity import Activity
from sightloop.storage.checkpoints import DamagedCheckpoint
from sightloop.storage.controls import read_controls
from sightloop.storage.episodes import EpisodeStore
from sightloop.storage.history import History
from sightloop.storage.run import Camera, Run
from sightloop.stream.changes import Changed
from sightloop.stream.transport import Curve, Outbox

_REPLY_SECONDS = 120.0
"""Enough for a large version on a slow link. A link that is cut is noticed sooner."""
_CALL_SECONDS = 2.0
"""Between two calls for the same camera."""


def send(context: Context) -> None:
    run, cameras = Run(context.plan.folder), [feed.camera for feed in context.plan.feeds]
    link, report = _Link(context), ActivityReporter(context, run)
    threading.Thread(target=link.keep_up, args=(cameras,), daemon=True).start()
    inbox, ended = context.inbox(SourceEnded, depth=4), set[int]()

    def is_sending() -> bool:
        wanted = [camera for camera in cameras if camera not in link.unwanted]
        return not link.trouble and any(EpisodeStore(run, camera).waiting() for camera in wanted)

    while len(ended) < len(cameras) or is_sending():
        report(Activity("remote"))
        if message := inbox.receive(0.5):
            ended.add(message.camera)
    context.report(Finished(context.name))


class _Link:
    def __init__(self, context: Context) -> None:
        settings = context.plan.settings
        assert settings.keys
        keys = read_keys(settings.keys, teaching=False)
        self._outbox = Outbox(f"tcp://{settings.teacher}", 1, Curve(keys.secret, [keys.peers[TEACHER]], MOST_DOWN))
        self._context = context
        self.trouble = ""
        self.unwanted: set[Camera] = set()
        """The cameras whose episodes the teacher doesn't take at present."""

    def keep_up(self, cameras: list[Camera]) -> None:
        run = Run(self._context.plan.folder)
        while True:
            for camera in cameras:
                until = time.monotonic() + _CALL_SECONDS / len(cameras)
                with suppress(sqlite3.OperationalError):  # What a full disk kept from being noted is sent again.
                    if self._call(run, camera, None):
                        while self._upload(run, camera) and time.monotonic() < until:
                            pass
                time.sleep(max(until - time.monotonic(), 0))

    def _upload(self, run: Run, camera: Camera) -> bool:
        """Sends the camera's most useful episode. False if it has none, or that wasn't taken."""
        store = EpisodeStore(run, camera)
        if not (waiting := store.most_useful()):
            return False
        episode = store.read(waiting)
        if episode and not self._call(run, camera, episode):
            return False
        with run.transaction():
            if episode:
                store.mark_sent(waiting)
            else:
                store.drop(waiting)
        return True

    def _call(self, run: Run, camera: Camera, episode: Episode | None) -> bool:
        """True if the teacher takes this camera's episodes."""
        settings = self._context.plan.settings
        call = Call(camera.name, History(run, camera).teachers_swap(), read_controls(run, camera), episode)
        envelope = Envelope(compatibility_key(run, settings), msgspec.Raw(msgspec.msgpack.encode(call)))
        reply: Reply | None = self._outbox.ask(envelope, Reply, _REPLY_SECONDS)
        trouble = reply.refusal if reply else "it can't be reached, or doesn't list this site's key"
        if reply and reply.bundle:
            try:
                with run.transaction():
                    unpack(run, camera, reply.bundle, settings)
                    History(run, camera).record_teachers_swap(reply.bundle.swap)
                self._context.report(Changed(camera.id))
            except DamagedCheckpoint as error:
                trouble = str(error)
        if trouble != self.trouble:
            self.trouble, message = trouble, f"isn't teaching: {trouble}. Detection goes on" if trouble else "is back"
            self._context.complain(f"the teacher at {settings.teacher} {message}")
        taken = bool(reply and reply.taken)
        self.unwanted = self.unwanted - {camera} if taken else self.unwanted | {camera}
        return taken
