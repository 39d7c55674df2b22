import numpy as np
import pytest

from sightloop.adapter.gate.measure import Labels, Scorer
from sightloop.adapter.gate.objects import number_objects
from sightloop.core.batch import Batch, Example
from sightloop.core.boxes import as_boxes
from sightloop.core.precision import average_precision
from sightloop.core.types import Region
from sightloop.stream.simulated import SIZE, SimulatedCamera
from testbed.fakes import Fallible, found


def labels(boxes, ignored=()):
    return Labels(SIZE, as_boxes(boxes), np.arange(len(boxes)), as_boxes(ignored))


def test_ap_is_that_of_pycocotools():
    camera, indices = SimulatedCamera(2), range(0, 600, 20)
    truth = [[Region(region.box, 0, 1.0) for region in camera.regions(index)] for index in indices]
    seen = [Fallible(camera, fixture=index % 60 == 0).detect(camera.frame(index)) for index in indices]
    measure = Scorer([labels([region.box for region in regions]) for regions in truth]).measure(seen)
    assert measure.ap50 == pytest.approx(average_precision(truth, seen, 1).ap50[0], abs=1)
    assert 40 < measure.ap50 < 80


@pytest.mark.parametrize(("ignored", "false_alarms"), [((0, 0, 12, 30), 3), ((0, 0, 60, 30), 0), ((99, 0, 160, 30), 4)])
def test_an_ignored_area_excuses_only_what_it_has_room_for(ignored, false_alarms):
    crowded = found(*[(left, 0, left + 10, 30) for left in range(4)])
    assert Scorer([labels([], [ignored])]).measure([crowded]).counts() == (0, false_alarms)


@pytest.mark.parametrize(
    ("right", "wrong", "low", "high"), [(0.97, 0.85, 0.85, 0.97), (0.35, 0.1, 0.28, 0.35), (0.9, 0.1, 0.5, 0.5)]
)
def test_the_threshold_separates_right_from_wrong_and_moves_no_further_than_it_must(right, wrong, low, high):
    seen = found((0, 0, 9, 9), (50, 50, 59, 59), score=[right, wrong])
    assert low <= Scorer([labels([(0, 0, 9, 9)])] * 20).measure([seen] * 20).best_threshold() <= high


def test_an_object_keeps_its_number_when_its_tracklet_breaks_or_goes_on_into_the_next_episode():
    def episode(*frames):
        regions = [tuple(Region((x, 0, x + 10, 30), 0, 1.0, track=track) for track, x in each) for each in frames]
        return Batch(b"", tuple(Example(b"", SIZE, each) for each in regions), ())

    one = episode([(1, 0), (2, 100)], [(1, 3)], [(3, 6), (4, 8)])
    other = episode([(1, 200), (2, 102)], [(1, 203)])
    assert number_objects([one, other]) == [[[0, 1], [0], [0, 2]], [[3, 1], [3]]]
