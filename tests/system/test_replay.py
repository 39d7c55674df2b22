"""`replay`, `detect`, `eval` and `status` with the real base, and where that adds nothing, with HOG."""

import json
import re
import shutil
import subprocess

import psutil
import pytest

from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.run import Run
from testbed.processes import COMMAND, all_gone, answer, running, sightloop, wait_for
from tests import tiny
from tests.conftest import HOG


def replay(clips, run, *more, video="adapt.mp4"):
    return "replay", clips / video, "--run", run, "--config", clips / "quick.yaml", "--seed", 5, *more


def contents(folder, pattern="*"):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob(pattern) if path.is_file()}


@pytest.fixture(scope="module")
def learned(real_base, clips, tmp_path_factory):
    run = tmp_path_factory.mktemp("replay") / "run"
    return run, answer(*replay(clips, run, "--heldout", clips / "few.mp4", "--labels", clips / "few.json"))


def test_ap_rises_and_no_frame_is_dropped(learned):
    run, result = learned
    first, last = result["history"][0], result["history"][-1]
    assert (result["frames"], result["dropped"], first["version"]) == (110, 0, 0)
    assert 20 < first["ap50"] < last["ap50"] - 10
    assert answer("status", "--run", run)["history"] == result["history"]
    assert (run / "ap.png").read_bytes().startswith(b"\x89PNG")


def test_held_out_labels_do_not_change_the_model(clips, tmp_path):
    (tmp_path / "quicker.yaml").write_text("effort: 0.02")
    quick, heldout = ("--base", HOG, "--config", tmp_path / "quicker.yaml"), ("--heldout", clips / "few.mp4")
    blind = answer(*replay(clips, tmp_path / "blind", video="short.mp4"), *quick)
    seeing = answer(
        *replay(clips, tmp_path / "seeing", video="short.mp4"), *quick, *heldout, "--labels", clips / "few.json"
    )
    assert contents(tmp_path / "blind", "*.safetensors") == contents(tmp_path / "seeing", "*.safetensors") != {}
    assert blind["cameras"][0]["serving"] == seeing["cameras"][0]["serving"]
    assert {point["ap50"] for point in blind["history"]} == {None}


def test_eval_agrees_with_the_curve_and_neither_it_nor_detect_changes_the_run(learned, clips, tmp_path):
    run, result = learned
    before = contents(run)
    scored = answer("eval", clips / "few.mp4", "--labels", clips / "few.json", "--run", run)
    options = "--run", run, "--tier", "candidate", "--every", 2, "--threshold", 0.3, "--output", tmp_path / "out.json"
    detected = answer("detect", clips / "few.mp4", *options)
    found = json.loads((tmp_path / "out.json").read_text())
    assert scored["ap50"] == result["history"][-1]["ap50"]
    assert (detected["frames"], detected["served"]) == (6, {"specialist": 3})
    assert {each["image_id"] for each in found} == {0, 2, 4}
    assert min(each["score"] for each in found) >= 0.3
    assert contents(run) == before


def test_the_base_is_fine_tuned_on_what_a_run_has_labelled(learned, clips, tmp_path):
    run = shutil.copytree(learned[0], tmp_path / "run")
    # A tiny DETR takes the real one's place, which would need a minute for the same steps.
    base, *_ = tiny.save_huggingface(tiny.detr, tmp_path / "base")
    (run / "run.json").write_text(json.dumps({**json.loads((run / "run.json").read_text()), "base": str(base)}))
    (tmp_path / "quickest.yaml").write_text("effort: 0.005\nmethod: [specialist, finetune]")
    answer("replay", clips / "adapt.mp4", "--run", run, "--config", tmp_path / "quickest.yaml")
    newest = answer("versions", "--run", run)["versions"][0]
    assert newest["method"] == "finetune"
    assert re.search(rf"v{newest['number']} \d+\.\d alone", newest["verdict"])
    options = "--run", run, "--tier", "candidate", "--every", 6, "--output", tmp_path / "out.json"
    assert answer("detect", clips / "few.mp4", *options)["served"] == {"finetune": 1}
    (tmp_path / "paper.yaml").write_text("labels: hp")
    refused = sightloop("replay", clips / "adapt.mp4", "--run", run, "--config", tmp_path / "paper.yaml")
    assert (refused.returncode, "this run holds mined labels" in refused.stderr) == (2, True)


def test_a_batch_skips_what_it_has_learned_and_goes_on_past_a_bad_file(learned, clips, tmp_path):
    run = shutil.copytree(learned[0], tmp_path / "run")
    (tmp_path / "bad.mp4").write_text("not a video")
    done = sightloop("replay", tmp_path / "bad.mp4", clips / "adapt.mp4", "--run", run, "--json")
    assert (done.returncode, json.loads(done.stdout)["frames"]) == (1, 0)
    assert "bad.mp4 is not a video" in done.stderr
    assert contents(run, "*.safetensors") == contents(learned[0], "*.safetensors")


def test_a_killed_replay_leaves_no_orphans_and_resumes_where_it_was(clips, tmp_path):
    run = tmp_path / "run"
    (tmp_path / "quickest.yaml").write_text("effort: 0.01")
    command = (*replay(clips, run), "--config", tmp_path / "quickest.yaml", "--base", HOG)
    with running([*COMMAND, *command], stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: (run / "run.json").exists() and keyframes(run))
        workers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        wait_for(lambda: all_gone(workers), 30)
    resumed = sightloop(*command, "--json", "--verbose")
    assert 0 < json.loads(resumed.stdout)["frames"] < 110
    assert "camera-1: labelled " in resumed.stderr
    assert keyframes(run) == 57


def keyframes(run):
    with Run(run) as opened:
        return sum(ReplayBuffer(opened, camera).keyframes for camera in opened.cameras())
