"""Live serving with detectors of known speed, on a clock of its own."""

from dataclasses import replace

import numpy as np
import pytest

from sightloop.core.deployment import ClassPolicy, TierPolicy
from sightloop.core.tiers import Tier
from sightloop.core.types import Detections
from sightloop.models.bases.base import Base
from sightloop.models.detector import DetectorTimeout
from sightloop.serving.inference import LoadedVersion
from sightloop.serving.view import thumbnail
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import Fallible, ap50, found
from testbed.virtual_time import watch

CAMERA = SimulatedCamera()
EXACT = Fallible(CAMERA, misses=0)
VIDEO = [CAMERA.frame(index) for index in range(96)]
STILL = [replace(frame, image=VIDEO[0].image) for frame in VIDEO]
VIEWS = np.array([thumbnail(VIDEO[0].image)])


class Counted:
    def __init__(self, detector=EXACT, dies_at=np.inf):
        self.frames, self._detector, self._dies_at = [], detector, dies_at

    def detect(self, frame, background=None):
        if frame.index >= self._dies_at:
            raise DetectorTimeout
        self.frames.append(frame)
        return self._detector.detect(frame)


def both(detector):
    return Base(detector, detector)


def version(method="specialist", share=1):
    return LoadedVersion(TierPolicy(3, ((ClassPolicy(share),),)), method, EXACT, VIEWS)


def models(answers):
    return {each.model for each in answers}


def score(answers, start=24):
    return ap50(CAMERA, range(start, len(answers)), [each.found for each in answers[start:]])


def test_a_quick_base_is_waited_for_and_fused_until_it_times_out():
    versions = {Tier.BEST: version(share=0.5), Tier.FAST: version()}
    (answers,) = watch([VIDEO[:48]], both(Counted(dies_at=32)), 0.01, versions=versions)
    assert (models(answers[16:32]), models(answers[32:])) == ({"fused"}, {"specialist"})


def test_a_late_answer_is_brought_up_to_the_present_frame():
    (answers,) = watch([VIDEO], both(EXACT), 0.6)
    stale = [EXACT.detect(frame) for frame in VIDEO[16:-8]]
    assert models(answers[24:]) == {"base"}
    assert score(answers) > 70 > 20 > ap50(CAMERA, range(24, 96), stale)


def test_a_fine_tuned_base_is_as_slow_and_is_followed_in_the_same_way():
    (answers,) = watch([VIDEO], both(Fallible(CAMERA, misses=1)), 0.3, versions={Tier.FAST: version("finetune")})
    assert {(each.model, each.version) for each in answers[24:]} == {("finetune", 3)}
    assert score(answers) > 70


@pytest.mark.parametrize(("base", "seconds"), [(EXACT, 1000), (Counted(dies_at=0), 0.3)])
def test_no_frame_is_called_empty_unseen(base, seconds):
    assert models(watch([VIDEO[:24]], both(base), seconds)[0]) == {"none"}


def test_boxes_are_not_followed_for_ever_after_the_base_has_died():
    slow = [replace(frame, time=frame.index) for frame in VIDEO[:48]]
    (answers,) = watch([slow], both(Counted(dies_at=8)), 1.5)
    assert (models(answers[4:32]), models(answers[40:])) == ({"base"}, {"none"})


def test_a_disturbance_leaves_no_frame_unanswered():
    darkened = [replace(frame, image=frame.image // 3) for frame in VIDEO[32:48]]
    (answers,) = watch([VIDEO[:32] + darkened], both(EXACT), 0.6, versions={Tier.FAST: version()}, tier=Tier.FAST)
    assert (answers[31].model, answers[-1].model) == ("specialist", "base")
    assert "none" not in models(answers[16:])


@pytest.mark.parametrize(("step", "model"), [(1, "base"), (12, "specialist")])
def test_a_specialist_that_passed_only_beside_the_base_serves_where_the_base_cant_be_followed(step, model):
    video = [replace(CAMERA.frame(step * at), time=at / 8) for at in range(64)]
    versions = {Tier.BEST: version(share=0.25), Tier.FAST: version(share=0)}
    (answers,) = watch([video], both(EXACT), 0.2, versions=versions)
    assert answers[-1].model == model


def test_every_camera_is_answered_and_those_with_movement_get_most_looks():
    base = Counted()
    videos = [[replace(frame, segment=at) for frame in video] for at, video in enumerate([STILL, VIDEO] * 2)]
    assert all("none" not in models(answers[24:]) for answers in watch(videos, both(base), 0.3))
    still, busy, other_still, other_busy = np.bincount([frame.segment for frame in base.frames])
    assert min(busy, other_busy) > 2 * max(still, other_still)
    assert abs(busy - other_busy) <= 2


def test_a_scout_that_agrees_with_the_base_takes_over():
    (alone,), (scouted,) = watch([VIDEO], both(EXACT), 0.9), watch([VIDEO], both(EXACT), 0.9, scout=EXACT)
    assert (scouted[9].model, models(scouted[48:])) == ("base", {"scout"})
    assert score(scouted, 48) > max(score(alone, 48), 90)


@pytest.mark.parametrize(("seconds", "looks_small"), [(0.02, False), (0.2, True)])
def test_a_scout_looks_at_small_frames_in_detail_only_if_it_has_the_time(seconds, looks_small):
    small, large = Counted(), Counted()
    watch([VIDEO], both(EXACT), 0.9, scout=large, scout_seconds=seconds, small_scout=small)
    assert (len(small.frames) > len(large.frames)) == looks_small


class Deluded:
    def detect(self, frame, background=None):
        return Detections.join([EXACT.detect(frame), found(*[(20 * x, 0, 20 * x + 9, 20) for x in range(12)])])


@pytest.mark.parametrize("scout", [Fallible(CAMERA, misses=0.9), Deluded(), Counted(dies_at=0)])
def test_a_bad_scout_changes_nothing(scout):
    (alone,), (scouted,) = watch([VIDEO], both(EXACT), 0.3), watch([VIDEO], both(EXACT), 0.3, scout=scout)
    assert "scout" not in models(scouted)
    assert score(scouted) == score(alone)


def test_the_base_takes_over_from_a_scout_that_has_died():
    (answers,) = watch([VIDEO], both(EXACT), 0.3, scout=Counted(dies_at=48))
    assert (answers[47].model, models(answers[64:])) == ("scout", {"base"})
