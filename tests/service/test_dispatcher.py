from concurrent.futures import Future

import numpy as np

from sightloop.adapter.keyframes import KeyframePicker
from sightloop.adapter.serving import Server
from sightloop.models.base import Base
from sightloop.service.dispatcher import UNANSWERED, Channel, Dispatcher
from sightloop.stream.simulated import SimulatedCamera
from sightloop.tiers import Tier
from tests.fakes import Fallible, ap50

CAMERA = SimulatedCamera()
EXACT = Fallible(CAMERA, misses=0)


class SlowExecutor:
    """Holds the base's result back until it is told to finish."""

    def __init__(self):
        self.jobs = []

    def submit(self, work, frame):
        self.jobs.append((Future(), frame))
        return self.jobs[-1][0]

    def finish(self):
        while self.jobs:
            future, frame = self.jobs.pop()
            future.set_result(EXACT.detect(frame))


def dispatch(cameras, every):
    """The answers of camera 0, and whose keyframes were passed on, when the base ends a frame in every so many."""
    executor, keyframes, answers = SlowExecutor(), [], []
    channels = {id: Channel(Server(None, {}), KeyframePicker()) for id in range(cameras)}
    dispatcher = Dispatcher(Base(EXACT, EXACT), channels, Tier.BEST, lambda id, _: keyframes.append(id), executor)
    for index in range(96):
        if index % every == every - 1:
            executor.finish()
        frame = CAMERA.frame(index)
        answers.append([dispatcher.answer(id, frame) for id in channels][0])  # noqa: RUF015
    return answers, keyframes


def test_the_tracker_carries_a_slow_bases_boxes_between_keyframes():
    answers, keyframes = dispatch(1, every=3)
    assert len(keyframes) <= 32
    assert ap50(CAMERA, range(16, 96), [answer.found for answer in answers[16:]]) > 70


def test_no_frame_waits_for_the_base_or_is_called_empty_unseen():
    answers, keyframes = dispatch(1, every=1000)
    assert (answers, keyframes) == ([UNANSWERED] * 96, [])


def test_cameras_take_turns_with_the_base():
    counts = np.bincount(dispatch(3, every=2)[1])
    assert len(counts) == 3
    assert counts.max() - counts.min() <= 1
