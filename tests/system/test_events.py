"""Zones, lines and events through the commands and the Python API, on one dark walker."""

import csv
import json

import numpy as np
import pytest

import sightloop
from sightloop.stream.recording import Recording
from sightloop.stream.simulated import SIZE, SimulatedCamera
from testbed.fakes import dark_things
from testbed.videos import encode
from tests.system.test_owner import call

AREAS = {"zones": {"=drive": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}, "lines": {"gate": [[0.7, 0], [0.7, 1]]}}
KINDS = ["started", "entered", "crossed", "left", "ended"]


def own(image):
    return [sightloop.Detection("thing", 0.9, box) for box in dark_things(image).boxes.tolist()]


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    folder, images = tmp_path_factory.mktemp("events"), np.full((50, 120, 160, 3), 180, np.uint8)
    for index, image in enumerate(images):
        image[50:90, 5 + round(2.6 * index) :][:, :16] = 0
    video = encode(images, folder / "walker.mp4", (160, 120), 10)
    cameras = [{"source": str(video), **AREAS}]
    options = {"base": own, "classes": ["thing"], "cameras": cameras, "effort": 0.001}
    return folder, list(sightloop.watch([], folder / "run", **options))


def test_a_watch_gives_each_event_once_and_stores_it(watched):
    folder, results = watched
    assert [event.event for result in results for event in result.events] == KINDS
    assert (results[-1].model, results[-2].detections[0].zones) == ("none", ("=drive",))
    listed = json.loads(call("events", "--run", folder / "run", "--since", "1h", "--json"))["events"]
    assert [each["event"] for each in listed] == KINDS
    rows = list(csv.DictReader(call("events", "--run", folder / "run", "--counts", "--csv").splitlines()))
    assert {(row["event"], row["zone"], row["direction"], row["count"]) for row in rows} == {
        ("started", "", "", "1"),
        ("entered", "'=drive", "", "1"),
        ("left", "'=drive", "", "1"),
        ("crossed", "", "right", "1"),
    }
    assert "thing crossed gate right" in call("events", "--run", folder / "run", "--line", "gate")


def test_a_loaded_model_has_the_runs_zones(watched):
    folder, _ = watched
    model, events = sightloop.load(folder / "run", base=own, tier="base"), []
    for frame in Recording(folder / "walker.mp4"):
        model.detect(frame.image, frame.time)
        events += model.events
    assert [each.event for each in events + model.end_tracks()] == KINDS


def test_detect_counts_on_a_recording(taught, clips, tmp_path):
    (tmp_path / "c.yaml").write_text(json.dumps({"cameras": [{"source": "unused", **AREAS}]}))
    outputs = "--output", tmp_path / "out.json", "--events", tmp_path / "events.csv", "--config", tmp_path / "c.yaml"
    counts = json.loads(call("detect", clips / "adapt.mp4", "--run", taught, "--tier", "fast", *outputs, "--json"))
    kinds = [row["event"] for row in csv.DictReader((tmp_path / "events.csv").read_text().splitlines())]
    assert kinds.count("started") == kinds.count("ended") > 0
    assert kinds.count("entered") == kinds.count("left") > 0
    assert kinds.count("crossed") == sum(each["count"] for each in counts["counts"] if each["line"] == "gate") > 0


def test_what_stands_keeps_its_track_through_a_folder_and_is_ended_though_the_last_file_is_bad(taught, tmp_path):
    for name in "1.mp4", "2.mp4":
        encode([SimulatedCamera().frame(40).image] * 20, tmp_path / "videos" / name, SIZE, 5)
    (tmp_path / "videos" / "3.mp4").write_text("never closed")
    outputs = "--output", tmp_path / "out", "--events", tmp_path / "events"
    call("detect", tmp_path / "videos", "--run", taught, "--tier", "fast", *outputs)
    tables = ((tmp_path / "events" / f"{number}.mp4.csv").read_text().splitlines() for number in (1, 2))
    first, second = ([row["event"] for row in csv.DictReader(table)] for table in tables)
    assert (set(first), second) == ({"started"}, ["ended"] * len(first))
