"""One source's decoder."""

import threading
import time
from collections import deque
from pathlib import Path

from sightloop.errors import SightloopError
from sightloop.run import Run
from sightloop.service.bookmarks import Bookmarks
from sightloop.service.messages import Complaint, Decoded, Linked, Read, SourceEnded, TakeEnded, TakeStarted
from sightloop.service.plan import Feed
from sightloop.service.workers.context import Context
from sightloop.stream.camera import Link
from sightloop.stream.recording import Recording
from sightloop.stream.source import read_live
from sightloop.types import Frame


def decode_live(context: Context, feed: Feed) -> None:
    """Reads at the source's pace whatever the detector does, and sends it the newest frame whenever it is free."""
    camera = feed.camera.id
    newest: deque[Frame] = deque(maxlen=1)
    arrived, ended = threading.Event(), threading.Event()

    def report(link: Link) -> None:
        if context.beat():
            context.report(Linked(camera, link.state, link.refused))

    def send() -> None:
        detector = context.outbox("detector", depth=2)
        while not ended.is_set() or newest:
            arrived.wait(0.5)
            arrived.clear()
            if newest:
                detector.hand_over(Decoded(camera, newest.pop()))
        context.report(Linked(camera, "ended"))
        while True:  # Again and again, for workers that restart.
            detector.send(SourceEnded(camera))
            time.sleep(1)

    threading.Thread(target=send, daemon=True).start()
    for frame in read_live(feed.source, context.plan.settings.fps, report, lambda e: context.report(Complaint(e, 1))):
        newest.append(frame)
        arrived.set()
    ended.set()


def decode_replay(context: Context, feed: Feed) -> None:
    """Sends every frame that the run hasn't learned from yet, and goes on past a bad file."""
    assert isinstance(feed.source, list)
    detector = context.outbox("detector", depth=2)
    paths: list[Path] = feed.source
    seen = set()
    with Run(context.plan.folder) as run:
        bookmarks = Bookmarks(run, feed.camera)
        for take, path in enumerate(paths):
            context.beat()
            try:
                recording = Recording(path, take, context.plan.settings.fps)
                fingerprint = recording.fingerprint()
                start = bookmarks.next_frame(fingerprint)
                if start is None or fingerprint in seen:
                    continue
                seen.add(fingerprint)
                context.deliver(detector, TakeStarted(feed.camera.id, fingerprint))
                for frame in recording:
                    if frame.index >= start:
                        context.deliver(detector, Decoded(feed.camera.id, frame))
                    if context.beat() or frame.index % 16 == 0:
                        within = frame.index / max(recording.expected_frames, frame.index + 1)
                        context.report(Read((take + within * bool(recording.expected_frames)) / len(paths)))
                if recording.damaged:
                    context.report(Complaint(f"{path}: {recording.damaged} damaged frames were not learned from"))
            except SightloopError as error:
                context.report(Complaint(str(error), 1))
            context.deliver(detector, TakeEnded(feed.camera.id))
    context.report(Read(1))
    context.deliver(detector, SourceEnded(feed.camera.id))
