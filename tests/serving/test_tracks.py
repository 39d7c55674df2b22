"""Tracks and their events, from boxes whose truth is known."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from sightloop.core.areas import checked_areas
from sightloop.core.tiers import Tier
from sightloop.core.types import Detections, Frame
from sightloop.models.bases.base import Base
from sightloop.serving.background import Background
from sightloop.serving.inference import Prediction
from sightloop.serving.predictor import Predictor
from sightloop.serving.reporter import Reporter
from sightloop.stream.recording import Recording
from testbed import day
from testbed.fakes import dark_things

FRAME = Frame(np.full((200, 400, 3), 128, np.uint8), (400, 200))
AREAS = checked_areas({"drive": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}, {"gate": [[0.5, 0.3], [0.5, 0.7]]})


def at(x, y=100, score=0.9, class_id=0):
    """A person whose feet are there."""
    return Detections.of([(x - 10, y - 45, x + 10, y)], [score], [class_id])


def events_of(looks, areas=(), fps=10):
    """Each look is detections, None for none, or a prediction."""
    reporter, events = Reporter("", ["person", "dog"]), []
    reporter.areas = areas
    for index, look in enumerate(looks):
        prediction = look if isinstance(look, Prediction) else Prediction(look or Detections.of(), "base")
        events += reporter.report(replace(FRAME, time=index / fps), prediction).events
    return events + reporter.end()


def kinds(events):
    return [each.event for each in events]


def walk(start, end, y=100):
    return [at(x, y) for x in range(start, end, 4 if end > start else -4)]


@pytest.mark.parametrize("fps", [2, 10, 30])
def test_a_walker_keeps_one_track_through_two_seconds_unseen_at_any_rate(fps):
    looks = [None if 3 <= index / fps < 5 else at(50 + 30 * index / fps) for index in range(8 * fps)]
    assert kinds(events_of(looks, fps=fps)) == ["started", "ended"]


def test_weak_boxes_continue_a_track_and_never_begin_one():
    faint = [at(x, score=0.3) for x in range(90, 290, 4)]
    assert kinds(events_of(walk(50, 90) + faint + walk(290, 330))) == ["started", "ended"]
    assert events_of(faint) == []


def test_a_faint_fixture_does_not_keep_a_track_for_ever():
    looks = walk(50, 90) + [at(90, score=0.3)] * 300 + walk(90, 130)
    assert kinds(events_of(looks)) == ["started", "ended"] * 2


def test_a_false_box_on_a_still_scene_is_looked_at_again_and_starts_nothing():
    class Once:
        looks = 0

        def detect(self, frame):
            self.looks += 1
            return at(100) if self.looks == 1 else Detections.of()

    predictor = Predictor(Base(Once(), Once()), Tier.FAST, {}, Background.stored(FRAME.image))
    looks = [predictor.predict(replace(FRAME, time=index / 10)) for index in range(80)]
    assert (len(looks[9].found), events_of(looks)) == (1, [])


def test_a_tracks_class_is_its_vote():
    looks = [at(50 + 4 * step, class_id=int(step % 4 == 0)) for step in range(40)]
    assert [(each.event, each.name) for each in events_of(looks)] == [("started", "person"), ("ended", "person")]


def test_one_false_look_starts_nothing_however_long_it_is_followed():
    moth = [Prediction(at(50 + step), "base", looked_at=0.0) for step in range(50)]
    elsewhere = [Prediction(at(100), "base", looked_at=float(look), window=(200, 0, 400, 100)) for look in range(1, 20)]
    assert events_of(moth + elsewhere) == []
    assert kinds(events_of([*moth, Prediction(at(100), "base", looked_at=5.0)])) == ["started", "ended"]


def test_colour_tells_two_who_meet_and_turn_back():
    reporter, tracks = Reporter("", ["person"]), set()
    for index, gap in enumerate([*range(60, 8, -3), *[None] * 8, *range(14, 60, 3)]):
        image = FRAME.image.copy()
        found = Detections.join([at(200 - gap), at(200 + gap)]) if gap else Detections.of()
        for (left, top, right, bottom), colour in zip(
            found.boxes.astype(int), [(200, 0, 0), (0, 0, 200)], strict=False
        ):
            image[top:bottom, left:right] = colour
        result = reporter.report(replace(FRAME, image=image, time=index / 10), Prediction(found, "base"))
        tracks |= {(each.track, each.box[0] < 190) for each in result.detections}
    assert tracks == {(1, True), (2, False)}


def test_only_what_stands_keeps_its_track_through_a_reconnection():
    reporter, started = Reporter("", ["person"]), []
    for index in range(160):
        frame = replace(FRAME, time=index / 10 + 600 * (index >= 80), segment=index // 80)
        result = reporter.report(frame, Prediction(Detections.join([at(20), at(60 + 2 * index)]), "base"))
        started += [each.track for each in result.events if each.event == "started"]
    assert sorted(started) == [1, 2, 3]
    assert [(each.track, each.stationary) for each in result.detections] == [(1, True), (3, False)]


@pytest.mark.parametrize("name", ["parked.mp4", "repeated-frames.mp4", "time-lapse.mp4", "segments"])
def test_awkward_recordings_start_one_track(shared, name):
    path, reporter, events = shared / "awkward-tracks" / name, Reporter("", ["thing"]), []
    for segment, video in enumerate(sorted(path.iterdir()) if path.is_dir() else [path]):
        for frame in Recording(video, segment):
            events += reporter.report(frame, Prediction(dark_things(frame.image), "base")).events
    assert kinds(events + reporter.end()) == ["started", "ended"]


def test_a_link_that_stalls_breaks_no_track():
    reporter, events = Reporter("", ["person"]), []
    for index in range(75):
        shown = index / 25
        arrived = max(shown, int(shown) + 0.3)
        frame = replace(FRAME, time=arrived, lateness=arrived - shown)
        events += reporter.report(frame, Prediction(at(20 + 120 * shown), "base")).events
    assert kinds(events) == ["started"]


def test_a_walk_there_and_back_enters_crosses_and_leaves():
    events = events_of(walk(100, 300) + walk(300, 100), AREAS)
    assert [(each.event, each.zone or each.direction) for each in events] == [
        *[("started", None), ("entered", "drive"), ("crossed", "right")],
        *[("crossed", "left"), ("left", "drive"), ("ended", None)],
    ]
    assert events[4].seconds == pytest.approx(5.2, abs=0.3)


def test_dithering_on_an_edge_counts_once():
    dither = (walk(195, 207) + walk(207, 195)) * 8
    counts = Counter(kinds(events_of(walk(103, 195) + dither + walk(195, 300), AREAS)))
    assert counts == dict.fromkeys(["started", "entered", "crossed", "left", "ended"], 1)
    assert "crossed" not in kinds(events_of(walk(103, 195) + dither + walk(195, 100), AREAS))


def test_passing_a_lines_end_is_no_crossing_and_a_zone_reaches_the_pictures_edge():
    assert kinds(events_of(walk(100, 300, y=200), AREAS)) == ["started", "entered", "left", "ended"]


@pytest.mark.parametrize("is_empty", [False, True])
def test_a_simulated_day_starts_the_parked_car_once_and_counts_the_passers_by(is_empty):
    random, reporter, seconds = np.random.default_rng(0), Reporter("", day.CLASSES), 2000
    people, counts = [] if is_empty else day.walkers(seconds, random), Counter()
    reporter.areas = checked_areas({}, {"path": [[0.3, 0], [0.3, 1]]})
    for frame, prediction in day.day(seconds, people, random, has_car=not is_empty):
        counts.update((each.name, each.event) for each in reporter.report(frame, prediction).events)
    assert counts["car", "started"] == (not is_empty)
    assert [counts["person", "started"], counts["person", "crossed"]] == pytest.approx([len(people)] * 2, abs=1)
