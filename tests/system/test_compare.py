"""`compare`, through the real command."""

import json

from sightloop.stream.simulated import SimulatedCamera
from testbed.processes import answer, sightloop
from tests import tiny


def test_compare_scores_each_scheme_and_resumes(clips, tmp_path):
    tiny.save_faster_rcnn(tmp_path / "tiny.pth", ["person"])
    stills = tiny.save_stills(tmp_path, SimulatedCamera(2), [0, 50])
    (tmp_path / "quick.yaml").write_text("effort: 0.002\nthreshold: 0.2")
    command = "compare", clips / "short.mp4", "--heldout", clips / "few.mp4", "--labels", clips / "few.json"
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
