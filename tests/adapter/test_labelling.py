from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from sightloop.adapter.tracklets import Kind, Sighting, Tracklet
from sightloop.boxes import as_boxes, centres, iou
from sightloop.models.base import Base, CheaperLooks
from sightloop.stream.simulated import SimulatedCamera
from sightloop.types import Origin
from tests.fakes import Fallible, fallible_base, mine

CAMERA = SimulatedCamera(3)


def examples(base, frames=120):
    return [example for batch in mine(map(CAMERA.frame, range(frames)), base) for example in batch.examples]


@pytest.fixture(scope="module")
def mined():
    return examples(fallible_base(CAMERA))


@pytest.mark.parametrize(
    ("scores", "novelty", "kind"),
    [
        ([0.8, 0.3, 0.8], 0.6, Kind.OBJECT),
        ([0.8], 0.6, Kind.UNCERTAIN),
        ([0.3] * 9, 0.6, Kind.UNCERTAIN),
        ([0.5] * 9, 0.0, Kind.SCENERY),
        ([0.8] * 9, 0.0, Kind.UNCERTAIN),
        ([0.97] * 9, 0.0, Kind.OBJECT),
    ],
)
def test_what_a_tracklet_is_taken_for(scores, novelty, kind):
    sightings = (Sighting(time, np.array([0, 0, 9, 9]), score, novelty) for time, score in enumerate(scores))
    assert Tracklet(0, tuple(sightings)).kind(threshold=0.7) is kind


def test_the_tracker_recovers_what_the_detector_missed(mined):
    assert len(mined) == 120
    right, wanted = Counter(), 0
    for index, example in enumerate(mined):
        truth = CAMERA.regions(index)
        overlap = iou(as_boxes(region.box for region in example.objects()), as_boxes(region.box for region in truth))
        right.update(region.origin for region, row in zip(example.objects(), overlap, strict=True) if row.max() > 0.5)
        wanted += sum(region.label is not None for region in truth)
    assert set(right) == set(Origin)
    assert right.total() > 0.97 * sum(len(example.objects()) for example in mined)
    assert right.total() > 0.85 * wanted


def test_only_frames_that_the_base_never_saw_are_interpolated(mined):
    for example in mined:
        assert all(
            (region.origin is Origin.INTERPOLATED) == (example.both_looks is None) for region in example.objects()
        )


def test_the_full_look_goes_to_half_of_the_keyframes_or_fewer_if_the_quick_one_is_sure(mined):
    def share_checked(examples):
        return np.mean([each.base is not None for each in examples if each.both_looks is not None])

    class Certain(Fallible):
        def detect(self, frame, background=None):
            found = super().detect(frame)
            return replace(found, scores=np.ones_like(found.scores))

    certain = Certain(CAMERA, misses=0)
    assert 0.45 < share_checked(mined) < 0.55
    assert 0.3 < share_checked(examples(Base(certain, certain, CheaperLooks(certain, certain)))) < 0.45


def test_a_fixture_that_fools_one_look_is_taught_as_background(mined):
    boxes = as_boxes(region.box for example in mined for region in example.regions)
    assert iou(boxes, CAMERA.statue.box()[None]).max() < 0.5


def test_walkers_that_the_base_never_finds_are_ignored_not_taught_as_background():
    blind = Fallible(CAMERA, misses=1)
    mined = examples(Base(blind, blind), 80)
    covered = []
    for index, example in list(enumerate(mined))[20:]:
        assert not example.objects()
        ignored = as_boxes(region.box for region in example.regions)
        for centre in centres(as_boxes(region.box for region in CAMERA.regions(index) if region.label)):
            covered.append(((ignored[:, :2] <= centre) & (centre <= ignored[:, 2:])).all(axis=1).any())
    assert np.mean(covered) > 0.9


def test_tracks_never_cross_a_reconnection():
    frames = [replace(CAMERA.frame(index), take=index // 4) for index in range(60)]
    unsure = Base(Fallible(CAMERA, 0, misses=0), Fallible(CAMERA, 1, misses=1))
    assert any(example.objects() for example in examples(unsure, 60))
    assert not any(example.objects() for batch in mine(frames, unsure) for example in batch.examples)
