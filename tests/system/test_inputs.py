"""Awkward recordings, names and sizes, through every command that reads them."""

import json
import resource
import shutil
import subprocess

import av
import numpy as np
import pytest
from typer.testing import CliRunner

from sightloop.cli.main import app
from testbed.processes import COMMAND, sightloop
from testbed.videos import encode
from tests.conftest import HOG

FRAMES = {"reset.ts": 60, "reschange.h264": 60, "vfr.mp4": 14, "cut.mp4": 17, "nomoov.mp4": 0}


@pytest.fixture
def awkward(shared, tmp_path):
    folder = shutil.copytree(
        shared / "awkward-video", tmp_path / "cam:1 100%d двор", ignore=shutil.ignore_patterns("*.md")
    )
    return folder, {path.name: FRAMES.get(path.name, 30) for path in folder.iterdir()}


def test_detect_goes_through_a_folder_names_the_bad_files_and_resumes(awkward, tmp_path):
    (folder, frames), out = awkward, tmp_path / "out"
    command = (
        "detect",
        folder,
        "--base",
        HOG,
        "--every",
        29,
        "--output",
        out,
        "--annotated",
        tmp_path / "drawn",
        "--json",
    )
    first, second = sightloop(*command), sightloop(*command)
    assert (first.returncode, json.loads(first.stdout)["frames"]) == (1, sum(frames.values()))
    assert "cut.mp4 is cut short" in first.stderr
    assert "nomoov.mp4 is a recording that was never closed" in first.stderr
    assert "noise.mkv: " in first.stderr
    assert {path.stem for path in out.glob("*.json")} == set(frames) - {"nomoov.mp4"}
    assert (second.returncode, json.loads(second.stdout)["skipped"]) == (1, len(frames) - 2)
    with av.open(f"file:{tmp_path}/drawn/reschange.h264.mp4") as drawn:
        assert len(list(drawn.decode(video=0))) == 3


def test_replay_reads_every_frame_once(awkward, tmp_path):
    (folder, frames), run = awkward, tmp_path / "run"
    for name in set(frames) - {"reschange.h264", "rot.mp4", "hik.mp4", "noise.mkv", "cut.mp4", "nomoov.mp4", "vfr.mp4"}:
        (folder / name).unlink()
    (tmp_path / "c.yaml").write_text(f"effort: 0.01\nbase: {HOG}")
    first, second = (sightloop("replay", folder, "--run", run, "--config", tmp_path / "c.yaml", "--json") for _ in "ab")
    assert (first.returncode, json.loads(first.stdout)["frames"]) == (1, sum(frames[p.name] for p in folder.iterdir()))
    assert (second.returncode, json.loads(second.stdout)["frames"]) == (1, 0)


def test_watch_gives_each_frame_its_own_size_and_goes_on_past_a_bad_file(awkward, tmp_path):
    folder, output = awkward[0], tmp_path / "out.jsonl"
    for path in folder.iterdir():
        if path.name not in ("nomoov.mp4", "reschange.h264", "rot.mp4", "cut.mp4"):
            path.unlink()
    done = sightloop("watch", folder, "--run", tmp_path / "run", "--base", HOG, "--output", output)
    assert (done.returncode, "nomoov.mp4" in done.stderr, "cut.mp4" in done.stderr) == (1, True, True)
    sizes = {tuple(json.loads(line)["size"]) for line in output.read_text().splitlines()}
    assert sizes == {(320, 240), (640, 360), (240, 320)}


def test_eval_reaches_the_last_frame_of_each(awkward, tmp_path):
    (folder, frames), labels = awkward, tmp_path / "labels.json"
    for name in set(frames) - {"nomoov.mp4"}:
        box = {"image_id": frames[name] - 1, "category_id": 1, "bbox": [1, 1, 9, 9]}
        coco = {"images": [{"id": box["image_id"]}], "annotations": [box], "categories": [{"id": 1, "name": "person"}]}
        labels.write_text(json.dumps(coco))
        done = CliRunner().invoke(
            app, ["eval", str(folder / name), "--labels", str(labels), "--base", str(HOG), "--json"]
        )
        assert json.loads(done.stdout)["frames"] == 1, name


def huge_video(path):
    header = b"YUV4MPEG2 W16000 H16000 F25:1 Ip C420\nFRAME\n"
    return path.write_bytes(header + bytes(1000))


def sparse(size):
    def write(path):
        with path.open("wb") as file:
            file.truncate(size)

    return write


def text(content):
    return lambda path: path.write_text(content)


LAUGHS = "".join(f'<!ENTITY e{at + 1} "{f"&e{at};" * 10}">' for at in range(10))
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{at + 1}: &a{at + 1} [{f'*a{at}, ' * 9}]\n" for at in range(12))


@pytest.mark.parametrize(
    ("option", "write", "message"),
    [
        ("video", huge_video, "8192×8192"),
        ("--labels", sparse(600_000_000), "500 MB"),
        ("--labels", text("[" * 200_000), "not a COCO label file"),
        ("--labels", text(f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><annotations>&e10;</annotations>'), "not a CVAT"),
        ("--labels", text("1,1,1,1,9,9\n99999999999,1,1,1,9,9"), "ends at frame"),
        ("--config", sparse(2_000_000), "1 MB"),
        ("--config", text("a: " + "[" * 100_000), "16 levels"),
        ("--config", text(ALIASES), "200000 values"),
    ],
)
def test_what_is_past_a_limit_is_refused_within_a_cap_on_memory_and_time(tmp_path, option, write, message):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1_000_000_000,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    write(bad := tmp_path / "bad")
    videos = [
        encode([np.full((32, 32, 3), shade, np.uint8)], tmp_path / f"{shade}.mp4", (32, 32), 5) for shade in (0, 9)
    ]
    more = {"video": [bad], "--labels": [videos[0], "--heldout", videos[1], option, bad]}.get(
        option, [videos[0], option, bad]
    )
    command = [*COMMAND, "replay", *more, "--run", tmp_path / "run", "--base", HOG]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, env={"OPENBLAS_NUM_THREADS": "1"})
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert message in done.stderr
