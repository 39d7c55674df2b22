import numpy as np
import pytest

from sightloop.serving.calibration import calibrate
from testbed.fakes import found


def test_calibration_brings_each_classs_parting_score_to_a_half_and_keeps_the_order():
    scores = [0, 0.45, 0.9, 0.95, 1, 0.2, 0.6]
    detections = found(*[(0, 0, 9, 9)] * 7, score=scores, class_id=[0] * 5 + [1] * 2)
    assert calibrate(detections, np.float32([0.9, 0.2])).scores == pytest.approx([0, 0.25, 0.5, 0.75, 1, 0.5, 0.75])
