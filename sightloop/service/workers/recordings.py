"""Reads a replay's recordings, and sends the labeller their keyframes."""

from sightloop.adapter.buffer import ReplayBuffer
from sightloop.adapter.keyframes import Keyframe
from sightloop.adapter.syllabus import Syllabus
from sightloop.run import Run
from sightloop.service.bookmarks import Bookmarks
from sightloop.service.looks import base_for
from sightloop.service.messages import Answered, Complaint, Picked, Read, SourceEnded, TakeEnded, TakeStarted
from sightloop.service.plan import Feed
from sightloop.service.takes import may_learn
from sightloop.service.workers.context import Context
from sightloop.stream.recording import BadRecording, CutShort, Recording


def read(context: Context, feed: Feed) -> None:
    """Goes through all that the run hasn't learned from yet, and on past a bad file."""
    assert isinstance(feed.source, list)
    reader, seen = _Reader(context, feed), set[str]()
    for take, path in enumerate(feed.source):
        context.beat()
        try:
            recording = Recording(path, take, context.plan.settings.fps)
            fingerprint = recording.fingerprint()
            start = reader.bookmarks.next_frame(fingerprint)
            if start is None or fingerprint in seen:
                continue
            seen.add(fingerprint)
            if not may_learn(reader.run, fingerprint):
                context.report(Complaint(f"{path} is held out, so it was skipped"))
                continue
            context.deliver(reader.labeller, TakeStarted(feed.camera.id, fingerprint))
            reader.send(recording, take, start, len(feed.source))
        except (BadRecording, CutShort) as error:
            context.report(Complaint(str(error), 1))
        context.deliver(reader.labeller, TakeEnded(feed.camera.id))
    context.report(Read(1))
    context.deliver(reader.labeller, SourceEnded(feed.camera.id))


class _Reader:
    def __init__(self, context: Context, feed: Feed) -> None:
        run, self._context, self._camera = Run(context.plan.folder), context, feed.camera.id
        self.run = run
        self.bookmarks, self.labeller = Bookmarks(run, feed.camera), context.outbox("labeller", depth=1)
        self._base = base_for(run, context.plan).published
        syllabus = Syllabus(run.base, run.classes, context.plan.settings)
        self._picker = syllabus.picker(ReplayBuffer(run, feed.camera).keyframes)

    def send(self, recording: Recording, take: int, start: int, takes: int) -> None:
        context, counted = self._context, start

        def tell(frames: int) -> None:
            nonlocal counted
            within = frames / max(recording.expected_frames, frames + 1) * bool(recording.expected_frames)
            context.report(Answered(self._camera, {"base": max(frames - counted, 0)}))
            context.report(Read((take + within) / takes))
            counted = max(frames, counted)

        def wanted(index: int, time: float) -> bool:
            if context.beat():
                tell(index)
            return index >= start and not self._picker.rests(take, time)

        try:
            for frame in recording.frames(wanted):
                picked, between = self._picker.pick(frame)
                if picked:
                    keyframe = Keyframe(frame, self._base.detect(frame), between)
                    context.deliver(self.labeller, Picked(self._camera, keyframe))
        finally:
            tell(recording.decoded)
        if recording.damaged:
            context.report(Complaint(f"{recording.path}: {recording.damaged} damaged frames were not learned from"))
