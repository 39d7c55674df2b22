import json
import os
import shutil
from pathlib import Path

import pytest

import sightloop
from sightloop.core.errors import InputError
from sightloop.core.files import atomic_file
from sightloop.storage.run import Run, own_run
from sightloop.storage.schema import FORMAT


def test_a_run_is_private_and_carries_its_format(run):
    assert run.folder.stat().st_mode & 0o077 == 0
    assert json.loads((run.folder / "run.json").read_text())["format"] == FORMAT


def test_a_second_learner_is_refused(run):
    with pytest.raises(InputError, match="in use"), own_run(run.folder, "a/base", ["person"]):
        pass


@pytest.mark.parametrize(("format", "words"), [(FORMAT + 1, "newer"), (1, "no release")])
def test_a_format_that_cannot_be_read_is_refused(run, format, words):
    (run.folder / "run.json").write_text(json.dumps({"format": format}))
    with pytest.raises(InputError, match=words):
        Run(run.folder)


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "photo.jpg").touch()
    with pytest.raises(InputError, match="other files"), own_run(tmp_path, "a/base", ["person"]):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["photo.jpg"]


def test_an_interrupted_write_keeps_the_old_content(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "a") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_only_storage_speaks_sql():
    package = Path(sightloop.__file__).parent
    speakers = {
        path.relative_to(package).parts[0] for path in package.rglob("*.py") if "db.execute" in path.read_text()
    }
    assert speakers == {"storage"}


@pytest.mark.parametrize("suffixes", [("", "-wal"), ("", "-wal", "-shm")])
def test_a_run_that_cant_be_written_to_is_read_with_its_log(run, tmp_path, monkeypatch, suffixes):
    run.register("only in the log", None)
    (copy := tmp_path / "copy").mkdir()
    for name in "run.json", *(f"records.sqlite{suffix}" for suffix in suffixes):
        shutil.copy(run.folder / name, copy)
    monkeypatch.setattr(os, "access", lambda *_: False)
    with Run(copy) as opened:
        assert opened.camera(None).name == "only in the log"
