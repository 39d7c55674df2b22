"""Runs that earlier code stored. Each was made from the simulated camera, and its buffer was then cut down."""

import json
import shutil

import pytest

from sightloop.adapter.buffer import ReplayBuffer
from sightloop.adapter.vetoes import Vetoes
from sightloop.evaluation.clips import labelled_clip
from sightloop.models.store import ModelStore, load_detector
from sightloop.run import FORMAT, Run, own_run
from sightloop.service.status import camera_status
from sightloop.stream.simulated import SimulatedCamera
from tests.conftest import FORMATS
from tests.fakes import ap50


def everything(run):
    camera, yard, indices = run.camera(None), SimulatedCamera(), range(0, 400, 40)
    buffer, store, status = ReplayBuffer(run, camera), ModelStore(run, camera), camera_status(run, camera)
    detector = load_detector(store.load(status.serving.version))
    assert ap50(yard, indices, [detector.detect(yard.frame(at), buffer.background().image) for at in indices]) > 60
    assert sum(batch.objects for batch in buffer.read(buffer.entries())) > 10
    assert all(point.ap50 for point in status.history)
    return status, [store.load(version).settings for version in store.versions()]


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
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


def test_format_2_keeps_what_its_owner_gave(taught):
    with Run(taught) as run:
        assert len(labelled_clip(run, run.camera(None)).confirmed(run.classes)) == 6
        assert len(Vetoes.read(run, run.camera(None)).rejections) == 1
