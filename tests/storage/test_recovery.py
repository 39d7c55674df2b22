"""Records that are damaged, or lie on a disk that can't be used as usual."""

from types import SimpleNamespace

import psutil
import pytest

from sightloop.core.errors import InputError
from sightloop.owner.status import camera_status
from sightloop.owner.steering import erase_pictures, steer
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.clips import labelled_clip
from sightloop.storage.controls import read_corrections
from sightloop.storage.recovery import is_damaged
from sightloop.storage.rounds import RoundLog, waiting_rounds
from sightloop.storage.run import Run, own_run
from testbed.damage import spoil


def kept(run):
    camera = run.camera(None)
    status = camera_status(run, camera)
    owners = read_corrections(run, camera).key, labelled_clip(run, camera).frames, status.pinned
    return status.name, status.history, status.serving, run.versions(camera), owners


@pytest.mark.parametrize("how", ["missing", "empty", "header", "cut", "history", "batches"])
def test_a_run_goes_on_from_damaged_records_with_all_that_cant_be_learned_again(taught, how):
    with Run(taught, changing=True) as run:
        steer(run, run.camera(None), pinned=True)
        before = kept(run)
    assert not is_damaged(taught)
    assert b"JFIF" not in (taught / "backup.sqlite").read_bytes()
    spoil(taught / "records.sqlite", how)
    assert is_damaged(taught)
    with own_run(taught, "", []) as run:
        assert kept(run) == before
        assert len(list(taught.glob("damaged-*.sqlite"))) == (how != "missing")
        erase_pictures(run, run.camera(None), clips=False)
    assert not is_damaged(taught)
    assert not list(taught.glob("damaged-*"))


def test_with_no_backup_the_versions_and_labels_are_still_found(taught, caplog):
    spoil(taught / "records.sqlite", "header")
    with own_run(taught, "", []) as run:
        camera = run.camera(None)
        RoundLog(run, camera).request("specialist", 36, is_long=False)
        assert waiting_rounds(run)[0].number > max(run.versions(camera))
        assert (labelled_clip(run, camera).frames, ReplayBuffer(run, camera).entries()) == (6, [])
    assert "There was no backup" in caplog.text


def test_a_network_file_system_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    mounts = [SimpleNamespace(mountpoint="/", fstype="ext4"), SimpleNamespace(mountpoint=str(tmp_path), fstype="nfs4")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    with pytest.raises(InputError, match=r"network file system \(nfs4\)"), own_run(tmp_path / "run", "a/base", ["car"]):
        pass
    assert not list(tmp_path.iterdir())
