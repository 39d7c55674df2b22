"""What the tracker's boxes add: which held-out people the base, and copies trained with and without them, find.

Each true box is sorted by what the paper's labelling makes of it. A model is allowed as many detections as there are
true boxes, so that soft labels, which lower its scores, cost it nothing.
"""

import numpy as np

from benchmarks import small_rcnn
from benchmarks.paper import CONFIG, paper_parser
from sightloop.adapter.mining.teacher import Teacher
from sightloop.adapter.recipe import Recipe
from sightloop.adapter.training.finetune.training import train_finetune
from sightloop.config import load_settings
from sightloop.config.schemes import with_scheme
from sightloop.core.boxes import as_boxes, iou
from sightloop.core.types import Origin
from sightloop.evaluation.labels import read_labels
from sightloop.models.bases.base import Base, load_base
from sightloop.models.devices import choose_devices
from sightloop.models.trained import load_detector
from sightloop.stream.recording import Recording

CLASSES = ["person"]
GROUPS = "detected at θ", "only tracked", "never labelled"


def label(video, recipe, base):
    """The video's batches, and each frame's regions by its index."""
    teacher, batches, regions = Teacher(Base(base, base), recipe.rules()), [], {}
    for episode in recipe.recorder(None, 0).record(iter(Recording(video))):
        batches.append(teacher.label(episode))
        for frame, example in zip(episode.frames, batches[-1].examples, strict=True):
            regions[frame.index] = example.regions
    return batches, regions


def covered(boxes, by):
    return (iou(boxes, by) >= 0.5).any(axis=1)


def groups_of(true_boxes, regions):
    """For each true box, its position in `GROUPS`."""
    detected = as_boxes(region.box for region in regions if region.origin is Origin.DETECTED)
    labelled = as_boxes(region.box for region in regions)
    return np.select([covered(true_boxes, detected), covered(true_boxes, labelled)], [0, 1], 2)


def found_by(detector, frames, truth):
    """For each true box, whether one of the model's surest detections covers it."""
    answers = [detector.detect(frame) for frame in frames]
    scores = np.sort(np.concatenate([each.scores for each in answers]))
    lowest = scores[-sum(map(len, truth)) :].min(initial=1)
    pairs = zip(truth, answers, strict=True)
    return np.concatenate([covered(boxes, found.above(lowest).boxes) for boxes, found in pairs])


def print_row(name, cells):
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main():
    arguments = paper_parser(__doc__).parse_args()
    scene, stills = arguments.shared / "scenes" / arguments.scene, arguments.shared / "stills"
    model = str(small_rcnn.provide(stills, arguments.cache))
    compute = choose_devices("auto", most_gpus=1).compute()
    settings = load_settings(CONFIG, source=stills / "inria" / "train.json", effort=arguments.effort)
    recipes = {name: Recipe(model, CLASSES, with_scheme(settings, name), compute) for name in ("det", "hp-cons")}
    base = load_base(model, CLASSES, compute).published

    batches, _ = label(scene / "adapt.mp4", recipes["hp-cons"], base)
    _, mined = label(scene / "heldout.mp4", recipes["hp-cons"], base)
    labels = read_labels(scene / "heldout.json", CLASSES).regions
    frames = [frame for frame in Recording(scene / "heldout.mp4") if frame.index in labels.keys() & mined.keys()]
    truth = [as_boxes(region.box for region in labels[frame.index] if region.label) for frame in frames]
    groups = np.concatenate([groups_of(boxes, mined[frame.index]) for frame, boxes in zip(frames, truth, strict=True)])

    def print_shares(name, found):
        print_row(name, [f"{np.array(found)[..., groups == at].mean():.0%}" for at in range(len(GROUPS))])

    print_row("", GROUPS)
    print_row("true boxes", map(str, np.bincount(groups, minlength=len(GROUPS))))
    print_shares("base", found_by(base, frames, truth))
    for name, recipe in recipes.items():
        found = []
        for seed in range(arguments.seeds):
            trained = train_finetune(recipe.training_job(batches, None, is_long=True, seed=seed), float)
            found.append(found_by(load_detector(trained, compute), frames, truth))
        print_shares(name, found)


if __name__ == "__main__":
    main()
