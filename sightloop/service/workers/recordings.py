"""A replay: records episodes from files, and has the learner finish with each before it reads on."""

import time

from sightloop.core.episode import Episode
from sightloop.service.messages import Finished, FrameCounts, ReadProgress
from sightloop.service.plan import Feed
from sightloop.service.workers.context import Context
from sightloop.service.workers.episodes import open_recorder, refund_spared_keyframes
from sightloop.service.workers.gpu import serve_looks
from sightloop.service.workers.learner import load_for_cpu, open_learner
from sightloop.storage.controls import why_not_learning
from sightloop.storage.recordings import Bookmarks, may_learn
from sightloop.storage.run import Run
from sightloop.stream.changes import Changed
from sightloop.stream.recording import BadRecording, CutShort, Recording


def read(context: Context, feed: Feed) -> None:
    """Goes through all that the run hasn't learned from yet, and on past a bad file."""
    assert isinstance(feed.source, list)
    replay = _Replay(context, feed, len(feed.source))
    replay.catch_up()
    for segment, path in enumerate(feed.source):
        context.heartbeat()
        try:
            replay.learn_from(Recording(path, segment, context.plan.settings.fps))
        except (BadRecording, CutShort) as error:
            context.complain(str(error), 1)
    context.report(ReadProgress(1))
    replay.finish()
    context.report(Finished(context.name))


class _Replay:
    def __init__(self, context: Context, feed: Feed, recordings: int) -> None:
        self._context, self._camera, self._recordings = context, feed.camera, recordings
        self._run = run = Run(context.plan.folder)
        base, compute = serve_looks(context, 0) if context.plan.devices.gpus else load_for_cpu(context)
        self._learner, self._bookmarks = open_learner(context, run, base, compute), Bookmarks(run, feed.camera)
        self._recorder = open_recorder(run, feed.camera, context.plan.settings)
        self._counted = 0

    def learn_from(self, recording: Recording) -> None:
        fingerprint = recording.fingerprint()
        start = self._bookmarks.next_frame(fingerprint)
        if start is None:
            return
        if not may_learn(self._run, fingerprint):
            self._context.complain(f"{recording.path} is held out, so it was skipped")
            return

        def wanted(index: int, time: float) -> bool:
            if self._context.heartbeat():
                self._report(recording, index)
            return index >= start and self._recorder.wants(recording.segment, time)

        self._counted, problem = start, None
        try:
            for frame in recording.frames(wanted):
                for episode in self._recorder.add(frame):
                    self._report(recording, frame.index)
                    self._learn([episode], fingerprint, episode.frames[-1].index + 1)
        except (BadRecording, CutShort) as error:
            problem = error
        self._report(recording, recording.decoded)
        self._learn(self._recorder.flush(), fingerprint, None)
        if problem:
            raise problem
        if recording.damaged:
            message = f"{recording.path}: {recording.damaged} damaged frames were not learned from"
            self._context.complain(message)

    def catch_up(self) -> None:
        """Does all that waits, however long learning is paused, so that what is learned depends on the video alone."""
        self._learner.drain()
        while why_not_learning(self._run, self._camera):
            time.sleep(0.25)
            self._learner.drain()
        self._context.report(Changed(self._camera.id))

    def finish(self) -> None:
        self._learner.request_long_round(self._camera)
        self.catch_up()

    def _learn(self, episodes: list[Episode], fingerprint: str, next_frame: int | None) -> None:
        """Episodes and bookmark go in together, so that a kill neither loses nor repeats any."""
        with self._run.transaction():
            for episode in episodes:
                self._learner.add(self._camera, episode)
            self._bookmarks.move(fingerprint, next_frame)
        self.catch_up()
        refund_spared_keyframes(self._run, self._camera, self._recorder)

    def _report(self, recording: Recording, frames: int) -> None:
        within = frames / max(recording.expected_frames, frames + 1) if recording.expected_frames else 0
        self._context.report(FrameCounts(self._camera.id, {"base": max(frames - self._counted, 0)}))
        self._context.report(ReadProgress((recording.segment + within) / self._recordings))
        self._counted = max(frames, self._counted)
