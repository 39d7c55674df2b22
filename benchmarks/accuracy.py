"""Replay each scene with default settings, and print held-out AP before and after. It resumes if stopped."""

import json
import statistics
from pathlib import Path

from product import SCENES, parser, score, sightloop


def measure(arguments, scene, seed):
    run = arguments.runs / f"{scene}-{seed}"
    video = arguments.shared / "scenes" / scene / "adapt.mp4"
    status = sightloop("replay", video, "--run", run, "--classes", SCENES[scene][0], "--seed", seed)
    tiers = {tier: score(arguments.shared, scene, "--run", run, "--tier", tier) for tier in ("best", "fast")}
    return {**tiers, "seconds": status["seconds"]}


def remembered(path, work, *arguments):
    if not path.exists():
        path.write_text(json.dumps(work(*arguments)))
    return json.loads(path.read_text())


def spread(results, key):
    values = [result[key] for result in results if key in result]
    if not values:
        return "-"
    return f"{statistics.mean(values):.1f}" + (f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else "")


def main():
    options = parser(__doc__)
    options.add_argument("--runs", type=Path, default=Path("runs/accuracy"), help="empty it to measure afresh")
    options.add_argument("--scenes", nargs="+", default=list(SCENES), choices=SCENES)
    options.add_argument("--seeds", type=int, default=3)
    arguments = options.parse_args()
    arguments.runs.mkdir(parents=True, exist_ok=True)

    print("| scene | base | `best` | `fast` | base AP | `best` AP | `fast` is the specialist | seconds |")
    print("| --- " * 8 + "|")
    for scene in arguments.scenes:
        base = [remembered(arguments.runs / f"{scene}.json", score, arguments.shared, scene, "--tier", "base")]
        seeds = [
            remembered(arguments.runs / f"{scene}-{seed}.json", measure, arguments, scene, seed)
            for seed in range(arguments.seeds)
        ]
        best, fast = ([seed[tier] for seed in seeds] for tier in ("best", "fast"))
        alone = statistics.mean(each["served"].get("specialist", 0) / sum(each["served"].values()) for each in fast)
        cells = [*(spread(tier, "ap50") for tier in (base, best, fast)), spread(base, "ap"), spread(best, "ap")]
        longest = max(seed["seconds"] for seed in seeds)
        print(f"| {scene} | {' | '.join(cells)} | {alone:.0%} | {longest:.0f} |", flush=True)


if __name__ == "__main__":
    main()
