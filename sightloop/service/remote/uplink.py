"""At a site, this takes the labeller's place: keyframes go to the teacher, and promoted versions come back."""

import itertools
import sqlite3
import threading
import time
from collections import deque
from contextlib import suppress

import msgspec

from sightloop.adapter.controls import read_controls
from sightloop.models.checkpoints import DamagedCheckpoint
from sightloop.run import Camera, Run
from sightloop.service.messages import Complaint, Finished, Picked, SourceEnded, ToLabeller
from sightloop.service.remote.keys import TEACHER, read_keys
from sightloop.service.remote.parcel import unpack
from sightloop.service.remote.protocol import MOST_DOWN, Call, Envelope, Reply, Upload, terms_of
from sightloop.service.workers.context import Context
from sightloop.stream.transport import Curve, Outbox

_MOST_BACKLOG = 64_000_000
_REPLY_SECONDS = 120.0
"""Enough for a large version on a slow link. A link that is cut is noticed sooner."""


class Backlog:
    """The oldest keyframes go when it is full. Safe to share between threads."""

    def __init__(self, most_bytes: int = _MOST_BACKLOG) -> None:
        self._waiting: deque[tuple[int, Upload]] = deque()
        self._most, self.bytes, self._lock = most_bytes, 0, threading.Lock()

    def add(self, camera: int, upload: Upload) -> None:
        with self._lock:
            self._waiting.append((camera, upload))
            self.bytes += upload.bytes
            while self.bytes > self._most:
                self.bytes -= self._waiting.popleft()[1].bytes

    def oldest(self) -> tuple[int, Upload] | None:
        with self._lock:
            return self._waiting[0] if self._waiting else None

    def done(self, upload: Upload) -> None:
        with self._lock:
            if self._waiting and self._waiting[0][1] is upload:
                self.bytes -= self._waiting.popleft()[1].bytes


def send(context: Context) -> None:
    run, backlog = Run(context.plan.folder), Backlog()
    cameras, ended = {feed.camera.id: feed.camera for feed in context.plan.feeds}, set[int]()
    link = _Link(context, backlog)
    threading.Thread(target=link.keep_up, args=(cameras,), daemon=True).start()
    inbox = context.inbox(ToLabeller, depth=4)
    while ended != set(cameras) or (backlog.bytes and not link.trouble):
        context.beat(f"{backlog.bytes / 1e6:.0f} MB of keyframes wait for the teacher" * bool(link.trouble))
        match message := inbox.receive(0.5):
            case Picked():
                backlog.add(message.camera, Upload.of(message.keyframe))
                with suppress(sqlite3.OperationalError):  # The count only paces the keyframes.
                    run.db.execute("UPDATE cameras SET keyframes = keyframes + 1 WHERE id = ?", (message.camera,))
            case SourceEnded():
                ended.add(message.camera)
    context.report(Finished())


class _Link:
    def __init__(self, context: Context, backlog: Backlog) -> None:
        settings = context.plan.settings
        assert settings.keys
        keys = read_keys(settings.keys, teaching=False)
        self._outbox = Outbox(f"tcp://{settings.teacher}", 1, Curve(keys.secret, [keys.peers[TEACHER]], MOST_DOWN))
        self._context, self._backlog, self._known = context, backlog, dict[int, int]()
        self.trouble = ""

    def keep_up(self, cameras: dict[int, Camera]) -> None:
        run = Run(self._context.plan.folder)
        for camera in itertools.cycle(cameras.values()):
            self._call(run, camera, None)
            until = time.monotonic() + 2 / len(cameras)
            while time.monotonic() < until:
                if (oldest := self._backlog.oldest()) and self._call(run, cameras[oldest[0]], oldest[1]):
                    self._backlog.done(oldest[1])
                else:
                    time.sleep(0.1)

    def _call(self, run: Run, camera: Camera, upload: Upload | None) -> bool:
        settings = self._context.plan.settings
        call = Call(camera.name, self._known.get(camera.id, 0), read_controls(run, camera), upload)
        envelope = Envelope(terms_of(run, settings), msgspec.Raw(msgspec.msgpack.encode(call)))
        reply: Reply | None = self._outbox.ask(envelope, Reply, _REPLY_SECONDS)
        trouble = reply.refusal if reply else "it can't be reached, or doesn't list this site's key"
        if reply and reply.parcel:
            try:
                with run.transaction():
                    unpack(run, camera, reply.parcel, settings)
                self._known[camera.id] = reply.parcel.swap
            except DamagedCheckpoint as error:
                trouble = str(error)
        if trouble != self.trouble:
            self.trouble, news = trouble, f"isn't teaching: {trouble}. Detection goes on" if trouble else "is back"
            self._context.report(Complaint(f"the teacher at {settings.teacher} {news}"))
        return bool(reply and reply.taken)
