"""Fine-tuning through the real commands."""

import json

from sightloop.evaluation.simulated import write_clip
from sightloop.storage.run import Run
from sightloop.storage.versions import ModelStore
from sightloop.stream.simulated import SimulatedCamera
from testbed.processes import answer, sightloop
from tests import tiny


def test_a_replay_trains_the_base_beside_the_specialist(real_base, clips, tmp_path):
    (tmp_path / "both.yaml").write_text("effort: 0.01\nmethod: [specialist, finetune]")
    write_clip(SimulatedCamera(), range(80), tmp_path / "short.mp4", tmp_path / "unused.json")
    result = answer("replay", tmp_path / "short.mp4", "--run", tmp_path / "run", "--config", tmp_path / "both.yaml")
    # A dozen steps are too few for the specialist, so the fine-tuned base is the first to pass the gate.
    assert result["history"][1]["reason"].startswith("v2 promoted")
    with Run(tmp_path / "run") as run:
        assert set(ModelStore(run, run.cameras()[0]).latest_of_each()) == {"specialist", "finetune"}
    options = "--labels", clips / "heldout.json", "--run", tmp_path / "run", "--tier", "candidate"
    assert answer("eval", clips / "heldout.mp4", *options)["served"] == {"finetune": 12}
    (tmp_path / "paper.yaml").write_text("labels: hp")
    refused = sightloop("replay", clips / "adapt.mp4", "--run", tmp_path / "run", "--config", tmp_path / "paper.yaml")
    assert (refused.returncode, "this run holds mined labels" in refused.stderr) == (2, True)


def test_compare_scores_each_scheme_and_resumes(clips, tmp_path):
    tiny.save_faster_rcnn(tmp_path / "tiny.pth", ["person"])
    stills = tiny.save_stills(tmp_path, SimulatedCamera(2), [0, 50])
    (tmp_path / "quick.yaml").write_text("effort: 0.002\nthreshold: 0.2")
    command = "compare", clips / "adapt.mp4", "--heldout", clips / "heldout.mp4", "--labels", clips / "heldout.json"
    command += "--base", tmp_path / "tiny.pth", "--source", stills, "--config", tmp_path / "quick.yaml"
    command += "--output", tmp_path / "out", "--method", "finetune", "--schemes"

    first = answer(*command, "det", "--seeds", 1)
    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "out").rglob("*") if len(path.stem) == 24}
    second = answer(*command, "det,score-remap,da-im-roi", "--seeds", 2)

    rows = [(row["name"], row["seeds"], row["ap50_deviation"] is None, len(row["precision"])) for row in second["rows"]]
    names = [f"finetune {scheme}" for scheme in ("det", "score-remap", "da-im-roi")]
    assert rows == [("base", 1, True, 101), *((name, 2, False, 101) for name in names)]
    assert first["rows"][0] == second["rows"][0]
    assert len(kept) == 3
    assert all(path.stat().st_mtime_ns == written for path, written in kept.items())
    assert json.loads((tmp_path / "out" / "results.json").read_text()) == second
    assert (tmp_path / "out" / "curves.png").read_bytes().startswith(b"\x89PNG")
    refused = sightloop(*command, "hard")
    assert (refused.returncode, "there is no label scheme 'hard'" in refused.stderr) == (2, True)
