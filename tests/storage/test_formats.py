"""Runs that earlier code stored. Each was made from the simulated camera, and its buffer was then cut down."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from sightloop.adapter.learner import Learner
from sightloop.adapter.recipe import Recipe
from sightloop.config import Settings
from sightloop.core.pictures import decompress
from sightloop.models.bases.base import load_base
from sightloop.models.trained import load_detector
from sightloop.owner.labelling import read_frames
from sightloop.owner.status import camera_status
from sightloop.owner.versions import versions_of
from sightloop.service.request import choose_cameras
from sightloop.serving.background import stored_background
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.certificates import trusted_fingerprint
from sightloop.storage.clips import labelled_clip
from sightloop.storage.controls import read_corrections
from sightloop.storage.episodes import EpisodeCounts, EpisodeStore
from sightloop.storage.events import Selection, read_events, read_snapshot
from sightloop.storage.history import History
from sightloop.storage.run import Run, own_run
from sightloop.storage.schema import FORMAT
from sightloop.storage.versions import ModelStore
from sightloop.stream.address import parse_address
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import ap50
from tests.conftest import FORMATS


def everything(run):
    camera, yard, indices = run.camera(None), SimulatedCamera(), range(0, 400, 40)
    buffer, store, status = ReplayBuffer(run, camera), ModelStore(run, camera), camera_status(run, camera)
    detector = load_detector(store.load(status.serving.version))
    assert (
        ap50(yard, indices, [detector.detect(yard.frame(at), stored_background(run, camera).image) for at in indices])
        > 60
    )
    assert sum(batch.objects for batch in buffer.read(buffer.entries())) > 10
    assert all(point.ap50 for point in status.history)
    return status, [store.load(version).settings for version in store.versions()]


@pytest.mark.parametrize("format", range(2, FORMAT + 1))
def test_a_run_of_each_format_reads_unchanged_and_whole_after_it_is_resumed(tmp_path, format):
    folder = shutil.copytree(FORMATS / str(format), tmp_path / "run")
    with Run(folder) as run:
        before = everything(run)
    assert all(
        (folder / name).read_bytes() == (FORMATS / str(format) / name).read_bytes()
        for name in ("run.json", "records.sqlite")
    )
    with own_run(folder, "", []) as run:
        assert everything(run) == before
    assert json.loads((folder / "run.json").read_text())["format"] == FORMAT


def test_format_2_keeps_its_scores_and_goes_on_learning(taught):
    with closing(sqlite3.connect(taught / "records.sqlite")) as records:
        query = "SELECT ap50, ap50_fast, low, high FROM scores JOIN intervals USING (history) ORDER BY history"
        scores = records.execute(query).fetchall()
    with own_run(taught, "", []) as run:
        camera, buffer = run.camera(None), ReplayBuffer(run, run.camera(None))
        before, entries = camera_status(run, camera), buffer.entries()
        assert [(each.ap50, each.ap50_fast, each.ap50_low, each.ap50_high) for each in before.history] == scores
        recipe = Recipe(run.base, run.classes, Settings(method="specialist", effort=0.01))
        learner = Learner(run, load_base(run.base, run.classes), recipe)
        recorder = recipe.recorder(stored_background(run, camera), buffer.keyframes)
        for episode in recorder.record(map(SimulatedCamera().frame, range(9000, 9092))):
            learner.add(camera, episode)
        learner.drain()
        learner.request_long_round(camera)
        learner.drain()
        assert buffer.entries()[: len(entries)] == entries
        assert buffer.keyframes > before.keyframes
        assert max(run.versions(camera)) > 2


def test_format_3_keeps_its_waiting_episode(tmp_path):
    with Run(shutil.copytree(FORMATS / "3", tmp_path / "run")) as run:
        store = EpisodeStore(run, run.camera(None))
        assert store.counts() == EpisodeCounts(waiting=1, labelled=1, dropped=1)
        assert decompress(store.read(store.most_useful()).frames[0].jpeg).shape == (288, 384, 3)
        assert camera_status(run, run.camera(None)).answering.tier == "fast"


def test_format_4_keeps_its_verdicts(tmp_path):
    with Run(shutil.copytree(FORMATS / "4", tmp_path / "run")) as run:
        outcomes = [swap.verdict.outcome for swap in History(run, run.camera(None)).swaps()]
        assert outcomes == ["unknown"] * 3 + ["chosen"] * 2
        assert camera_status(run, run.camera(None)).verdict == "not trained: too few objects have been seen"


def test_a_stored_path_is_never_shown_and_is_replaced_by_a_hash_that_finds_its_camera_again(taught):
    urls = [f"rtsps://camera.example:7441/{secret}?enableSrtp" for secret in ("s3cretA", "s3cretB")]
    identities = [parse_address(url).identity for url in urls]
    with closing(sqlite3.connect(taught / "records.sqlite")) as records, records:
        records.executemany("INSERT INTO cameras (name, source) VALUES (?, ?)", zip("ab", identities, strict=True))
    with Run(taught) as run:
        assert run.camera("a").source == "rtsps://camera.example:7441"
    with own_run(taught, "", []) as run:
        cameras = choose_cameras(run, [None, None], identities[::-1])
        assert not any(b"s3cret" in path.read_bytes() for path in taught.glob("records*"))
    assert [camera.name for camera in cameras] == ["b", "a"]


def test_format_5_keeps_its_certificate_and_its_salt(tmp_path):
    with Run(shutil.copytree(FORMATS / "5", tmp_path / "run")) as run:
        assert trusted_fingerprint(run, "camera.example:322") == "ab" * 32
        assert run.camera(None).source == run.with_hashed_path("rtsps://camera.example/live")


def test_format_6_keeps_its_zone_and_its_event(tmp_path):
    with Run(shutil.copytree(FORMATS / "6", tmp_path / "run")) as run:
        camera, (event,) = run.camera(None), read_events(run, Selection())
        assert event.zone == read_corrections(run, camera).controls.areas[0].name == "drive"
        assert decompress(read_snapshot(run, camera, event.track)).shape == (96, 96, 3)


def test_format_7_keeps_its_draft_and_the_version_that_waits(tmp_path):
    with Run(shutil.copytree(FORMATS / "7", tmp_path / "run")) as run:
        camera = run.camera(None)
        assert len(read_frames(run, labelled_clip(run, camera))[5].draft) == 1
        assert History(run, camera).waiting().deployment.versions == {2}
        assert versions_of(run, camera)[0].time > 1.7e9


def test_format_2_keeps_what_its_owner_gave(taught):
    with Run(taught) as run:
        assert len(labelled_clip(run, run.camera(None)).confirmed(run.classes)) == 6
        assert len(read_corrections(run, run.camera(None)).rejections) == 1
