"""The gate on mined labels of the simulated camera, with stand-ins for versions whose faults are known."""

import functools
from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest

from sightloop.adapter.gate.decision import decide, explain
from sightloop.adapter.gate.split import TrialEpisodes
from sightloop.adapter.gate.trial import BaseAnswers, make_trial
from sightloop.adapter.gate.tried import TriedVersion
from sightloop.core.batch import Batch, Example
from sightloop.core.deployment import Deployment, TierPolicy
from sightloop.core.pictures import compress
from sightloop.core.types import Detections, Region
from sightloop.core.verdict import Outcome
from sightloop.models.bases.base import CheaperLooks
from sightloop.serving import view
from sightloop.serving.inference import LoadedVersion
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import found
from testbed.scenes import Night

SCENES = {"day": SimulatedCamera(0).frame(0).image, "night": Night(0).frame(0).image[::-1].copy()}
SIZE, FRAMES = (400, 300), 8


def box_of(number):
    left, top = 10 + 19 * (number % 20), 10 + 45 * (number // 20)
    return left, top, left + 12, top + 30


@dataclass(frozen=True)
class Finds:
    """The first so many of a frame's objects, which a picture gives as its width."""

    share: float = 1.0
    false_alarms: int = 0
    false_score: float = 0.95
    score: float = 0.9

    def among(self, objects):
        right = found(*map(box_of, range(round(self.share * objects))), score=self.score)
        wrong = found(*map(box_of, range(100, 100 + self.false_alarms)), score=self.false_score)
        return Detections.join([right, wrong])

    def detect(self, frame, background=None):
        return self.among(frame.image.shape[1] - 1)


def episode(light, objects, base, frames=FRAMES):
    regions = tuple(Region(box_of(number), 0, 1.0, track=number + 1) for number in range(objects))
    jpeg, seen = compress(np.zeros((8, objects + 1, 3), np.uint8)), base.among(objects)
    return Batch(compress(SCENES[light]), (Example(jpeg, SIZE, regions, seen, seen),) * frames, (0.5,))


@functools.cache
def trial(base=Finds(0.7), objects=40, light="day", frames=FRAMES, was_trained_on=False, classes=1):
    batch = episode(light, objects, base, frames)
    episodes = TrialEpisodes(view.thumbnail(SCENES[light]), [], [batch], batch if was_trained_on else None)
    return make_trial(episodes, BaseAnswers(None), classes, float)


def tried(number, detector, *trials, method="specialist", lights=("day",)):
    views = np.array([view.thumbnail(SCENES[light]) for light in lights])
    return TriedVersion(LoadedVersion(TierPolicy(number), method, detector, views), trials or [trial()], float)


def first(detector=Finds(0.9), *trials, **about):
    return decide(tried(1, detector, *trials, **about), Deployment(), [], 1)


def outcome(serving, candidate, incumbent):
    decided = decide(candidate, serving, [incumbent], 1)
    return decided, explain(2, serving, decided, [*filter(None, [candidate]), incumbent])


@pytest.mark.parametrize(
    ("base", "version", "best", "fast"),
    [
        (Finds(0.5), Finds(1), True, True),
        (Finds(1), Finds(1), True, True),
        (Finds(1), Finds(0.97), True, False),
        (Finds(0.9), Finds(0.3), False, False),
        (Finds(0.9, false_alarms=10, false_score=0.92), Finds(0.6), True, False),
    ],
    ids=["better", "equal", "perhaps three points worse", "far worse", "a help beside the base"],
)
def test_what_a_first_version_serves(base, version, best, fast):
    decided = first(version, trial(base))
    assert (decided.best.used, decided.fast.used) == (best, fast)


def test_a_far_worse_base_never_keeps_most_of_the_weight():
    # These false alarms rank below what the base alone finds only while the version has the least share.
    class Base:
        def among(self, objects):
            return found(*map(box_of, range(36, 40)), score=0.4)

    assert first(Finds(0.9, false_alarms=12, false_score=0.8), trial(Base())).best.shares[0] >= 0.5


def test_many_boxes_of_one_object_are_little_evidence():
    assert first(Finds(1), trial(Finds(1), objects=30, frames=1)).fast.used
    assert not first(Finds(1), trial(Finds(1), objects=1, frames=30)).fast.used
    assert first(Finds(1), trial(Finds(0), objects=1, frames=30)).fast.used


def test_objects_that_were_trained_on_are_no_evidence_of_how_it_will_do_on_others():
    assert not first(Finds(1), trial(Finds(1), was_trained_on=True)).fast.used


@pytest.mark.parametrize(
    ("candidate", "incumbent", "serves", "verdict"),
    [
        (Finds(1), Finds(0.9), 2, Outcome.PROMOTED),
        (Finds(0.9), Finds(0.9), 1, Outcome.UNPROVEN),
        (Finds(0.89, score=0.8), Finds(0.9), 1, Outcome.UNPROVEN),
        (Finds(0.75), Finds(0.9), 1, Outcome.REFUSED),
        (Finds(0), Finds(0.2, false_alarms=30), 0, Outcome.ROLLED_BACK),
    ],
    ids=["better", "equal", "a point worse", "worse", "both bad"],
)
def test_a_candidate_must_beat_what_serves_by_more_than_chance(candidate, incumbent, serves, verdict):
    decided, explained = outcome(first(), tried(2, candidate), tried(1, incumbent))
    assert (decided.best.version, decided.fast.version, explained.outcome) == (serves, serves, verdict)


def test_a_candidate_that_is_tried_only_at_night_gets_nothing_of_the_day():
    night = trial(light="night")
    candidate = tried(2, Finds(1), night, lights=("night", "day"))
    assert decide(candidate, Deployment(), [], 1).fast.shares == [1, 0]
    assert outcome(first(), candidate, tried(1, Finds(0.9), night))[0] == first()


def test_with_the_days_trial_kept_it_takes_over_the_night_and_the_day_unless_it_has_forgotten_that():
    trials = trial(light="night"), trial(objects=39)

    class Forgetful:
        def detect(self, frame, background=None):
            return Finds(1 if frame.image.shape[1] > 40 else 0.75).detect(frame)

    def serving_after(candidate):
        offered = tried(2, candidate, *trials, lights=("night", "day"))
        return outcome(first(), offered, tried(1, Finds(0.9), *trials))[0].fast

    assert serving_after(Finds(0.9)).shares == [1, 1]
    assert serving_after(Forgetful()).version == 1


def test_false_alarms_are_counted_at_the_threshold_that_serves():
    faint = Finds(1, score=0.3)
    serving = first(faint)
    assert serving.fast.views[0][0].threshold < 0.3
    noisy = replace(faint, false_alarms=3, false_score=0.35)
    assert outcome(serving, None, tried(1, faint, trial(objects=0)))[0] == serving
    assert outcome(serving, None, tried(1, noisy, trial(objects=0)))[0] == Deployment()


def test_each_class_is_judged_by_itself_and_one_without_evidence_stays_with_the_base():
    decided = decide(tried(1, Finds(1), trial(classes=2)), Deployment(), [], 2)
    assert decided.fast.shares == [1, 0]


def test_a_dear_model_can_take_best_but_not_fast_from_a_cheap_one():
    def after(share):
        return outcome(first(), tried(2, Finds(share), method="finetune"), tried(1, Finds(0.9)))[0]

    assert (after(1).best.version, after(1).fast.version) == (2, 1)
    assert after(0.9) == first()


def test_only_a_version_that_bears_grey_may_serve_in_another_light():
    class NeedsColour:
        def detect(self, frame, background):
            is_grey = (cv2.absdiff(background[..., 0], background[..., 2]) < 2).all()
            return Finds(0.5 if is_grey else 1).detect(frame)

    assert first().fast.in_other_light
    assert not first(NeedsColour()).fast.in_other_light


def test_a_costly_base_is_judged_by_a_look_that_the_labels_lack_and_is_shown_each_frame_once():
    looks = []

    class Afresh:
        def detect(self, frame):
            looks.append(frame)
            return found()

    base = BaseAnswers(CheaperLooks(None, None, Afresh()))
    episodes = TrialEpisodes(view.thumbnail(SCENES["day"]), [], [episode("day", 40, Finds(1))])
    for _ in range(3):
        base.start_round()
        assert make_trial(episodes, base, 1, float).base[0].ap50 == 0
    assert len(looks) == 1
