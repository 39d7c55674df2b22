"""Replay each scene with default settings, and print held-out AP beside what can be had without learning."""

import statistics

from benchmarks.loop import in_parallel, replay, scratch_run
from benchmarks.scene import SCENES, Scene, parser
from sightloop.adapter.tracker import Tracker
from sightloop.models.fusion import fuse
from sightloop.models.history import History, Seat, Term
from sightloop.models.store import ModelStore
from sightloop.stream.recording import Recording
from sightloop.tiers import Tier

NOISE = 1.0


def without_learning(arguments, name):
    scene = Scene(arguments, name, threads=1)
    found, smaller = (
        list(map(d.detect, scene.heldout)) for d in (scene.base("heldout").published, scene.smaller_base())
    )
    tracker, tracked = Tracker(), []
    for frame, each in zip(scene.heldout, found, strict=True):
        tracked.append(fuse(each, tracker.predict(frame.time), 0.3))
        tracker.update(each.above(0.1), frame.time)
    return {"base": scene.score(found), "smaller": scene.score(smaller), "tracked": scene.score(tracked)}


def with_learning(arguments, name, seed):
    """The gate agrees with the true labels if its choice for `best` is within noise of the best that it had."""
    scene, agreed = Scene(arguments, name, threads=1), []
    with scratch_run(scene.classes) as run:
        camera = run.cameras()[0]
        store, before = ModelStore(run, camera), Seat()

        def ap50(seat):
            return scene.score([answer.found for answer in scene.serve(run, {Tier.BEST: [seat]}, Tier.BEST)])["ap50"]

        for verdict in replay(run, Recording(scene.folder / "adapt.mp4"), scene.base("adapt"), seed):
            if verdict.startswith("not trained"):
                continue
            chosen, newest = History(run, camera).serving().best, store.versions()[-1]
            offered = Seat(newest, ((Term(0.5),),) * len(store.load(newest).views))
            scores = {
                seat: ap50(seat) for seat in {Seat(), before, chosen, chosen if chosen.version == newest else offered}
            }
            agreed.append(scores[chosen] >= max(scores.values()) - NOISE)
            before = chosen
        return {"best": scene.score_tier(run, Tier.BEST), "fast": scene.score_tier(run, Tier.FAST), "agreed": agreed}


def spread(values):
    return f"{statistics.mean(values):.1f}" + (f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else "")


def main():
    options = parser(__doc__)
    options.add_argument("--scenes", nargs="+", default=list(SCENES), choices=SCENES)
    options.add_argument("--seeds", type=int, default=3)
    arguments = options.parse_args()
    names, seeds = arguments.scenes, range(arguments.seeds)
    jobs = {name: (without_learning, arguments, name) for name in names}
    jobs |= {f"{name}-{seed}": (with_learning, arguments, name, seed) for seed in seeds for name in names}
    results = in_parallel(arguments.runs / "accuracy", jobs)

    print("| scene | base | base, best size | base and tracker | `best` | `fast` | `fast` is the specialist", end="")
    print(" | gate agreed | AP: base, `best`, `fast` |\n" + "| --- " * 9 + "|")
    for name in names:
        base, smaller, tracked = (results[name][key] for key in ("base", "smaller", "tracked"))
        runs = [results[f"{name}-{seed}"] for seed in seeds]
        agreed = [each for run in runs for each in run["agreed"]]
        strict = [[base["ap"]], *([run[tier]["ap"] for run in runs] for tier in ("best", "fast"))]
        cells = [
            *(f"{ap50:.1f}" for ap50 in (base["ap50"], max(base["ap50"], smaller["ap50"]), tracked["ap50"])),
            *(spread([run[tier]["ap50"] for run in runs]) for tier in ("best", "fast")),
            f"{statistics.mean(run['fast']['alone'] for run in runs):.0%}",
            f"{sum(agreed)} of {len(agreed)}",
            ", ".join(f"{statistics.mean(values):.1f}" for values in strict if None not in values) or "-",
        ]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
