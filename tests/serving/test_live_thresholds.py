import numpy as np

from sightloop.serving.live_thresholds import LiveThresholds, Look
from testbed.fakes import found

BOXES = [(40 * at, 0, 40 * at + 20, 50) for at in range(3)]


def reported(thresholds, scores, has_arrived):
    look = Look(found(*BOXES, score=scores), np.full(3, has_arrived))
    return len(thresholds.apply(look).above(0.5))


def accustomed(typical, **options):
    thresholds = LiveThresholds(1, **options)
    thresholds.observe(Look(found(*BOXES, score=typical), np.full(3, True)))
    return thresholds


def test_until_something_has_moved_the_usual_threshold_holds():
    assert reported(LiveThresholds(1), [0.45, 0.55, 0.9], False) == 2


def test_a_detector_that_is_sure_of_what_moves_must_be_sure_of_a_fixture():
    thresholds = accustomed(0.998)
    assert [reported(thresholds, [0.8, 0.93, 0.99], has_arrived) for has_arrived in (True, False)] == [2, 1]


def test_a_faint_detector_is_believed_only_of_what_moves_and_only_if_allowed():
    scores = [0.1, 0.3, 0.4]
    assert reported(accustomed(0.4), scores, True) == 0
    assert [reported(accustomed(0.4, lowest=0.08), scores, has_arrived) for has_arrived in (True, False)] == [2, 0]
