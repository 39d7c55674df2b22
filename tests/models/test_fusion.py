import numpy as np
import pytest

from sightloop.core.types import Detections
from sightloop.models.fusion import fuse
from testbed.fakes import found

BOX, NEAR, FAR = (0, 0, 10, 10), (0, 0, 10, 12), (50, 50, 60, 60)


def test_a_box_that_one_detector_lacks_keeps_only_its_share():
    fused = fuse(found(BOX, FAR, score=0.8), found(BOX, score=0.4), 0.25)
    assert fused.scores == pytest.approx([0.7, 0.6])


def test_boxes_are_averaged_and_disagreement_costs_score():
    fused = fuse(found(BOX), found(NEAR))
    assert fused.boxes.tolist() == [[0, 0, 10, 11]]
    assert 0.45 < fused.scores[0] < 0.9


def test_classes_stay_apart_and_have_their_own_shares():
    both = found(BOX, BOX, class_id=[0, 1])
    fused = fuse(both, found(), np.array([1.0, 0.0]))
    assert (fused.classes.tolist(), fused.scores.tolist()) == ([1], [pytest.approx(0.9)])


def test_nothing_fuses_to_nothing():
    assert len(fuse(found(), found())) == 0


def test_detections_check_their_shapes():
    with pytest.raises(ValueError, match="2 scores"):
        Detections.of([BOX], [0.5, 0.5], [0, 0])
