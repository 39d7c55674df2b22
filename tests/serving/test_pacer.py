import random
import tempfile
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import pytest

from sightloop.core.deployment import ClassPolicy, TierPolicy
from sightloop.core.tiers import Tier
from sightloop.models.bases.base import Base
from sightloop.models.detector import DetectorTimeout
from sightloop.serving.base_lock import BaseLock
from sightloop.serving.inference import LoadedVersion
from sightloop.serving.pacer import Pacer
from sightloop.serving.predictor import Predictor
from sightloop.serving.view import thumbnail
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import Fallible, ap50

CAMERA = SimulatedCamera()
EXACT = Fallible(CAMERA, misses=0)


@pytest.fixture(autouse=True)
def too_slow(monkeypatch):
    monkeypatch.setattr("sightloop.serving.pacer._BUSY_SHARE", 0)


class SlowExecutor:
    """Holds the base's result back until it is told to finish."""

    def __init__(self):
        self.jobs = []

    def submit(self, work, *arguments):
        self.jobs.append((Future(), work, arguments))
        return self.jobs[-1][0]

    def finish(self):
        while self.jobs:
            future, work, arguments = self.jobs.pop()
            try:
                future.set_result(work(*arguments))
            except DetectorTimeout as error:
                future.set_exception(error)


def dispatch(cameras, every, base=EXACT, adapted=(), frames=96):
    """Each camera's answers, when the base ends a frame in every so many."""
    executor, answers = SlowExecutor(), [[] for _ in range(cameras)]
    with tempfile.TemporaryDirectory() as locks:
        lock_path = Path(locks, "turn")
        pacers = [Pacer(Base(base, base), Tier.BEST, executor, BaseLock(lock_path, cameras)) for _ in range(cameras)]
        predictors = [Predictor(Base(base, base), Tier.BEST, dict(adapted), pacer=pacer) for pacer in pacers]
        for index in range(frames):
            if index % every == every - 1:
                executor.finish()
            frame = CAMERA.frame(index)
            for own, predictor, pacer in zip(answers, predictors, pacers, strict=True):
                own.append(predictor.predict(frame))
                assert pacer.answering_tier is Tier.FAST
            assert len(executor.jobs) <= 1
    return answers


def models(answers):
    return [[each.model for each in own] for own in answers]


def test_a_quick_base_is_waited_for_and_fused_until_it_times_out(monkeypatch, tmp_path):
    class Mortal:
        is_dead = False

        def detect(self, frame):
            if self.is_dead:
                raise DetectorTimeout
            return EXACT.detect(frame)

    monkeypatch.setattr("sightloop.serving.pacer._BUSY_SHARE", 1000)
    base, executor, views = Mortal(), SlowExecutor(), np.array([thumbnail(CAMERA.frame(0).image)])
    shares = {Tier.BEST: 0.5, Tier.FAST: 1}
    versions = {
        tier: LoadedVersion(TierPolicy(1, ((ClassPolicy(share),),)), "specialist", EXACT, views)
        for tier, share in shares.items()
    }
    pacer, served = Pacer(Base(base, base), Tier.BEST, executor, BaseLock(tmp_path / "turn", 1)), []
    predictor = Predictor(Base(base, base), Tier.BEST, versions, pacer=pacer)
    for index in range(32):
        base.is_dead = index >= 24
        served.append((predictor.predict(CAMERA.frame(index)).model, pacer.answering_tier))
        executor.finish()
    assert set(served[16:24]) == {("fused", Tier.BEST)}
    assert set(served[24:]) == {("specialist", Tier.FAST)}


def test_the_tracker_carries_a_slow_bases_boxes_between_looks():
    (answers,) = dispatch(1, every=3)
    assert ap50(CAMERA, range(16, 96), [answer.found for answer in answers[16:]]) > 70


def test_a_fine_tuned_base_is_as_slow_and_is_carried_in_the_same_way():
    tuned = LoadedVersion(
        TierPolicy(3, ((ClassPolicy(1),),)), "finetune", EXACT, np.array([thumbnail(CAMERA.frame(0).image)])
    )
    (answers,) = dispatch(1, 3, Fallible(CAMERA, misses=1), {Tier.FAST: tuned})
    assert {(answer.model, answer.version) for answer in answers[24:]} == {("finetune", 3)}
    assert ap50(CAMERA, range(24, 96), [answer.found for answer in answers[24:]]) > 70
    assert models(dispatch(1, 1000, adapted={Tier.FAST: tuned})) == [["none"] * 96]


def test_no_frame_waits_for_the_base_or_is_called_empty_unseen():
    assert models(dispatch(1, every=1000)) == [["none"] * 96]


def test_cameras_share_the_base_in_turns():
    random.seed(0)
    assert all("none" not in own[24:] for own in models(dispatch(3, every=2)))


def test_a_base_that_has_died_costs_its_own_answers_and_nothing_else():
    class Dead:
        def detect(self, frame):
            raise DetectorTimeout

    assert models(dispatch(1, 3, Dead(), frames=12)) == [["none"] * 12]
