from sightloop.core.boxes import as_boxes
from sightloop.serving.background import Foreground
from sightloop.stream.simulated import SimulatedCamera


class Empty(SimulatedCamera):
    def figures(self, index):
        return []


def test_a_frame_depends_on_seed_and_index_alone():
    first = SimulatedCamera(1).frame(10**9).image
    assert (first == SimulatedCamera(1).frame(10**9).image).all()
    assert (first != SimulatedCamera(2).frame(10**9).image).any()


def test_the_labels_cover_the_walkers_and_nothing_else():
    frame, regions = SimulatedCamera().frame(100), SimulatedCamera().regions(100)
    foreground = Foreground.of(frame.image, frame.size, Empty().frame(100).image)
    boxes = as_boxes(region.box for region in regions)
    assert len(boxes) > 2
    assert (foreground.novelty(boxes) > 0.3).all()
    assert len(foreground.blobs(boxes)) == 0
