import numpy as np
import pytest

from sightloop.adapter.gate.trial import best_f1_threshold
from sightloop.core.precision import Curve
from sightloop.serving.calibration import calibrate
from testbed.fakes import found


def curve(right, wrong):
    scores, hits = np.array(sorted([(s, 1) for s in right] + [(s, 0) for s in wrong], reverse=True)).T
    return Curve(scores, hits.cumsum() / np.arange(1, len(hits) + 1), hits.cumsum() / len(right))


@pytest.mark.parametrize(
    ("right", "wrong", "low", "high"), [(0.97, 0.85, 0.85, 0.97), (0.35, 0.1, 0.28, 0.35), (0.9, 0.1, 0.5, 0.5)]
)
def test_the_parting_score_separates_right_from_wrong_and_moves_no_further_than_it_must(right, wrong, low, high):
    assert low <= best_f1_threshold(curve([right] * 20, [wrong] * 20)) <= high


def test_calibration_brings_each_classs_parting_score_to_a_half_and_keeps_the_order():
    scores = [0, 0.45, 0.9, 0.95, 1, 0.2, 0.6]
    detections = found(*[(0, 0, 9, 9)] * 7, score=scores, class_id=[0] * 5 + [1] * 2)
    assert calibrate(detections, np.float32([0.9, 0.2])).scores == pytest.approx([0, 0.25, 0.5, 0.75, 1, 0.5, 0.75])
