from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from sightloop.adapter.mining.label_rules import LabelRules
from sightloop.adapter.mining.recorder import EpisodeRecorder
from sightloop.adapter.mining.teacher import Teacher
from sightloop.adapter.mining.tracklets import Kind, Sighting, Tracklet
from sightloop.adapter.mining.trimming import trim_sides
from sightloop.adapter.training.base_answers import with_base_answers
from sightloop.core.boxes import as_boxes, centres, iou
from sightloop.core.types import Origin
from sightloop.models.bases.base import Base, CheaperLooks
from sightloop.serving.background import Foreground
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import Fallible, batch, costly_base, found, mine

CAMERA = SimulatedCamera(3)


def examples(base, frames=120):
    return [example for batch in mine(map(CAMERA.frame, range(frames)), base) for example in batch.examples]


@pytest.fixture(scope="module")
def mined():
    return examples(costly_base(CAMERA))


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


@pytest.mark.parametrize(("score", "least", "most"), [(0.6, 5 / 12, 6 / 12), (1.0, 4 / 12, 5 / 12)])
def test_the_second_look_goes_to_five_keyframes_of_twelve_or_fewer_if_the_quick_one_is_sure(score, least, most):
    looks = Counter()

    class Counted(Fallible):
        def detect(self, frame, background=None):
            looks[self.look] += 1
            seen = super().detect(frame)
            return replace(seen, scores=np.full(len(seen), score))

    examples(Base(None, None, CheaperLooks(Counted(CAMERA, 0, misses=0), Counted(CAMERA, 1, misses=0), None)))
    assert least <= looks[1] / (looks[0] / 2) < most


@pytest.mark.parametrize(("objects", "looks"), [(5, 8), (1, 20), (0, 8)])
def test_fine_tuning_shows_the_base_a_third_of_its_keyframes_or_more_if_objects_are_few(objects, looks):
    class Blind:
        def detect(self, frame):
            return found()

    unseen = batch(24, objects)
    unseen = replace(unseen, examples=tuple(replace(each, base=None) for each in unseen.examples))
    (filled,) = with_base_answers([unseen], CheaperLooks(None, None, Blind()), lambda: None)
    assert sum(each.base is not None for each in filled.examples) == looks


def test_wide_boxes_are_trimmed_a_little_and_only_around_what_has_arrived():
    image = np.full((100, 100, 3), 120, np.uint8)
    background = image.copy()
    image[20:60, 40:50] = 0
    boxes = found((38, 20, 52, 60), (30, 20, 60, 60), (70, 20, 90, 60))
    trimmed = trim_sides(boxes, Foreground.of(image, (100, 100), background)).boxes
    assert trimmed == pytest.approx(np.array([(39, 20, 51, 60), (33.6, 20, 56.4, 60), (70, 20, 90, 60)]))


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
    frames = [replace(CAMERA.frame(index), segment=index // 4) for index in range(60)]
    unsure = Base(Fallible(CAMERA, 0, misses=0), Fallible(CAMERA, 1, misses=1))
    assert any(example.objects() for example in examples(unsure, 60))
    assert not any(example.objects() for batch in mine(frames, unsure) for example in batch.examples)


def test_a_scout_draws_second_looks_to_where_it_disagrees_and_gives_no_labels():
    class Scout:
        def detect(self, frame):
            return found(*[(20 * at, 0, 20 * at + 9, 20) for at in range(12 * (frame.index == 22))])

    def second_looks(scout):
        exact, seen = Fallible(CAMERA, misses=0), []
        noting = SimpleNamespace(detect=lambda frame: seen.append(frame.index) or exact.detect(frame))
        base = Base(exact, exact, CheaperLooks(exact, noting, noting), scout=scout)
        labelled = [region.box for example in examples(base, 23) for region in example.objects()]
        assert (0, 0, 9, 20) not in labelled
        return seen

    assert 22 in second_looks(Scout())
    assert 22 not in second_looks(None)


@pytest.mark.parametrize(("plain_every", "is_taught"), [(6, True), (None, False)])
def test_what_stands_out_in_the_difference_is_taught_if_the_plain_picture_ever_shows_it(plain_every, is_taught):
    class Faint(Fallible):
        def detect(self, frame, background=None):
            is_difference = abs(np.median(frame.image) - 128) < 5
            is_plain = plain_every and frame.index % plain_every == 0
            seen = super().detect(frame)
            return seen if is_difference else replace(seen, scores=seen.scores * 0.3 * bool(is_plain))

    faint = Faint(CAMERA, misses=0)
    taught = sum(
        len(example.objects()) for example in examples(Base(None, None, CheaperLooks(faint, faint, faint)), 46)
    )
    assert taught >= 60 if is_taught else taught == 0, taught


def test_movement_that_holds_no_object_costs_a_quarter_of_the_looks_and_of_the_cameras_keyframes():
    blind, recorder = Fallible(CAMERA, misses=1), EpisodeRecorder(keyframes=180)
    teacher, batches = Teacher(Base(None, None, CheaperLooks(blind, blind, blind)), LabelRules(1)), []
    for episode in recorder.record(map(CAMERA.frame, range(144))):
        batches.append(teacher.label(episode))
        recorder.refund(180 + sum(each.keyframes for each in batches))
    assert [len(each.examples) for each in batches[:6]] == [3] * 6
    assert len(list(EpisodeRecorder(keyframes=180).record(map(CAMERA.frame, range(144))))) < 6


@pytest.mark.parametrize(
    ("start", "left", "kind"), [(8, 0, Kind.OBJECT), (30, 0, Kind.UNCERTAIN), (8, 50, Kind.UNCERTAIN)]
)
def test_a_faint_tracklet_is_taught_if_it_goes_on_from_an_object_of_the_episode_before(start, left, kind):
    def tracklet(start, left, score, is_silhouette):
        box = np.float32([left, 0, left + 9, 30])
        return Tracklet(0, tuple(Sighting(start + step / 5, box, score, 0.6, True, is_silhouette) for step in range(5)))

    rules = LabelRules(1)
    rules.judge([tracklet(0, 0, 0.95, False)])
    assert [judged for _, judged in rules.judge([tracklet(start, left, 0.8, True)])] == [kind]
