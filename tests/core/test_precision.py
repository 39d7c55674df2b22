import numpy as np
import pytest

from sightloop.core.precision import average_precision
from sightloop.core.types import Region
from testbed.fakes import found

A, B = (0, 0, 10, 10), (20, 20, 30, 30)


@pytest.mark.parametrize(
    ("truth", "detections", "expected"),
    [
        ([Region(A, 0, 1)], found(), 0),
        ([Region(A, 0, 1)], found(A), 100),
        ([Region(A, 0, 1)], found(B, A, score=[0.9, 0.8]), 50),
        ([Region(A, 0, 1), Region(B, 0, None)], found(B, A, score=[0.9, 0.8]), 100),
    ],
)
def test_ap50(truth, detections, expected):
    assert average_precision([truth], [detections], 1).ap50 == pytest.approx([expected])


def test_a_crowd_of_more_than_a_hundred_can_all_be_found():
    boxes = [(20 * n, 0, 20 * n + 10, 10) for n in range(150)]
    assert average_precision([[Region(box, 0, 1) for box in boxes]], [found(*boxes)], 1).ap == pytest.approx([100])


def test_a_class_without_labels_has_no_score():
    assert np.isnan(average_precision([[Region(A, 0, 1)]], [found(A)], 2).ap50[1])
