"""What a live user gets: how soon `watch` gains, and the AP of what it really answers at the camera's own pace."""

import json
import shutil
import tempfile
from pathlib import Path

from benchmarks.commands import json_of, sightloop
from benchmarks.scene import parser
from benchmarks.videos import timed


def answered(arguments, scene, run, *more):
    """Results hold only what scores 0.5 or more, and a frame that went unanswered counts as empty."""
    folder, lines = arguments.shared / "scenes" / scene, run.with_suffix(".jsonl")
    sightloop("watch", folder / "heldout.mp4", "--run", run, "--output", lines, *more)
    results = [
        {"image_id": result["frame"], "bbox": [left, top, right - left, bottom - top], "score": each["score"]}
        for result in map(json.loads, lines.read_text().splitlines())
        for each in result["detections"]
        for left, top, right, bottom in [each["box"]]
    ]
    lines.write_text(json.dumps(results))
    return json_of(arguments.shared / "tools" / "score.py", folder, lines)["ap50"]


def main():
    arguments = parser(__doc__).parse_args()
    thermal = arguments.shared / "scenes" / "courtyard-thermal"
    with tempfile.TemporaryDirectory() as scratch:
        heldout = "--heldout", thermal / "heldout.mp4", "--labels", thermal / "heldout.json"
        learned = {"courtyard-thermal": Path(scratch, "thermal"), "campus-day": Path(scratch, "day")}
        history = sightloop("watch", thermal / "adapt.mp4", "--run", learned["courtyard-thermal"], *heldout)["history"]
        print(
            "courtyard-thermal:",
            "; ".join(f"{each['ap50']} at {each['seconds']:.0f} s" for each in history),
            flush=True,
        )
        shutil.copytree(arguments.runs / "campus-day", learned["campus-day"])
        print("\n| scene | the base alone | adapted |\n| --- | --- | --- |")
        for scene, run in learned.items():
            timed("pause", "--run", run)
            base = shutil.copytree(run, run.with_name(f"{run.name}-base"))
            alone = answered(arguments, scene, base, "--tier", "base")
            print(f"| {scene} | {alone} | {answered(arguments, scene, run)} |")


if __name__ == "__main__":
    main()
