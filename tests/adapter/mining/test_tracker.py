import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightloop.adapter.mining.tracker import Tracker
from testbed.fakes import found


def at(x, y=0):
    return (x, y, x + 20, y + 20)


def test_crossing_objects_keep_their_tracks():
    tracker = Tracker()
    ids = [tracker.update(found(at(8 * n), at(100 - 8 * n, 5)), n / 5).tolist() for n in range(14)]
    assert ids == [[0, 1]] * 14


def test_boxes_need_not_overlap():
    tracker = Tracker()
    assert [tracker.update(found(at(25 * n)), n / 2)[0] for n in range(5)] == [0] * 5


@pytest.mark.parametrize(("missed", "same"), [(3, True), (4, False)])
def test_a_short_gap_is_bridged(missed, same):
    tracker = Tracker(patience=3)
    for n in range(3 + missed):
        tracker.update(found(at(5 * n)) if n < 3 else found(), n / 5)
    assert (tracker.update(found(at(5 * (3 + missed))), (3 + missed) / 5)[0] == 0) == same


def test_classes_are_never_linked():
    tracker = Tracker()
    assert tracker.update(found(at(0)), 0)[0] != tracker.update(found(at(0), class_id=1), 0.1)[0]


@given(st.lists(st.lists(st.builds(at, st.integers(0, 60), st.integers(0, 60)), max_size=6), max_size=8))
def test_every_box_gets_a_track_of_its_own(frames):
    tracker = Tracker()
    for time, boxes in enumerate(frames):
        assert len({id for id in tracker.update(found(*boxes), time) if id >= 0}) == len(boxes)
