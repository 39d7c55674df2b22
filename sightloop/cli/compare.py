"""`compare`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.table import Table

from sightloop.adapter.training.choice import choose_learning, provide_hog
from sightloop.cli.terminal import log, progress, results, working
from sightloop.config import Settings, split_names
from sightloop.config.schemes import with_scheme
from sightloop.core.errors import InputError
from sightloop.core.files import write_atomically
from sightloop.evaluation.comparison import Comparison, Experiment, own_folder
from sightloop.evaluation.heldout import HeldOut
from sightloop.evaluation.summary import draw_curves, summarise
from sightloop.models.bases.choice import choose_model
from sightloop.models.devices import choose_devices, hide_gpus
from sightloop.service.request import check_held_out
from sightloop.storage.run import HOG
from sightloop.stream.recording import Recording, existing_path, find_recordings


def run_comparison(
    videos: Sequence[str],
    clip: str,
    labels: str,
    folder: Path,
    settings: Settings,
    schemes: str,
    seeds: int,
    as_json: bool,
) -> int:
    """Returns the exit status."""
    paths = [path for name in videos for path in find_recordings(name)]
    recordings = [Recording(path, segment, settings.fps) for segment, path in enumerate(paths)]
    base, classes = choose_model(settings, None)
    devices = choose_devices(settings.device, most_gpus=1)
    if not devices.gpus:
        hide_gpus()
    experiments = _experiments(settings, split_names(schemes), base, classes, bool(devices.gpus))
    heldout = HeldOut(existing_path(clip), existing_path(labels), classes, settings.fps)
    heldout.check()
    check_held_out(heldout.recording, [paths])

    with own_folder(folder):
        devices.announce()
        try:
            with working() as say:
                stored = provide_hog(folder, experiments[0].settings, classes, say) if base == HOG else base
                comparison = Comparison(folder, stored, classes, recordings, heldout, say, devices.compute())
                rows = [summarise("base", [comparison.baseline()])]
                for experiment in experiments:
                    scored = [comparison.result(experiment, seed) for seed in range(seeds)]
                    rows.append(summarise(experiment.name, [each for each in scored if each]))
                    progress.print(f"{experiment.name}: AP50 {_spread(rows[-1], 'ap50')}")
        except KeyboardInterrupt:
            log.warning("stopped; the same command resumes the comparison")
            return 1
        report = json.dumps({"base": base, "classes": classes, "rows": rows})
        write_atomically(folder / "results.json", report.encode())
        write_atomically(folder / "curves.png", draw_curves(rows))

    if as_json:
        print(report)
    else:
        table = Table("model", "AP50", "AP", "seeds", box=None, pad_edge=False)
        for row in rows:
            table.add_row(row["name"], _spread(row, "ap50"), _spread(row, "ap"), str(row["seeds"]))
        results.print(table, f"\nThe precision-recall curves are in {folder / 'curves.png'}")
    if empty := [row["name"] for row in rows if not row["seeds"]]:
        log.warning(f"the video gave no labels for {', '.join(empty)}; try more video, or a lower threshold")
    for problem in comparison.cut_short:
        log.warning(problem)
    return int(bool(empty or comparison.cut_short))


def _experiments(
    settings: Settings, schemes: Sequence[str], base: str, classes: Sequence[str], on_gpu: bool
) -> list[Experiment]:
    if not schemes:
        raise InputError("--schemes names no label scheme")
    chosen = {name: choose_learning(with_scheme(settings, name), base, classes, on_gpu) for name in schemes}
    experiments = [
        Experiment(f"{method} {name}", method, each)
        for name, each in chosen.items()
        for method in each.method
        if method == "finetune" or (method == "specialist" and not each.adversary)
    ]
    if "manifold" in settings.method:  # It uses no labels of the camera's, so it has rows of its own.
        plain = choose_learning(with_scheme(settings, "mined"), base, classes)
        for name in "geodesic", "published", "extended":
            experiments.append(Experiment(f"manifold {name}", "manifold", plain.model_copy(update={"manifold": name})))
    return experiments


def _spread(row: dict[str, Any], key: str) -> str:
    mean, deviation = row[key], row[f"{key}_deviation"]
    if mean is None:
        return "-"
    return f"{mean:.1f}" if deviation is None else f"{mean:.1f} ± {deviation:.1f}"
