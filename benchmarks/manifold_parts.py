"""Which part of the manifold method does what: each is taken away or replaced in turn, and the rest is scored."""

import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.manifold import SCENES
from benchmarks.scene import Scene, parser
from sightloop.adapter.rounds import LONG_ROUND
from sightloop.adapter.training import TrainingJob
from sightloop.adapter.training.manifold import training
from sightloop.adapter.training.manifold.generic import fit_default_svm, train_generic
from sightloop.adapter.training.manifold.subspace import principal_components
from sightloop.adapter.training.stills import Stills
from sightloop.core.batch import Batch, Example
from sightloop.core.pictures import compress
from sightloop.models.bases.sliding_window import SlidingWindow, classifiers_of, to_checkpoint
from sightloop.storage.checkpoints import write_checkpoint
from sightloop.stream.recording import Recording

CLASSES = ["person"]


def adapted(job, form):
    return classifiers_of(training.train_manifold(replace(job, manifold=form), float))[0]


def without_video(job):
    """As published, but the autoencoder sees only the source's patches, which come first."""
    learn = training._learn_features

    def learn_from_source(patches, *rest):
        return learn(patches[: training._MOST_PATCHES], *rest)

    with mock.patch.object(training, "_learn_features", learn_from_source):
        return adapted(job, "published")


def on_components(source, components):
    """A linear encoder in place of the deep one, with the same SVM."""
    weights, bias = fit_default_svm(source.features @ components.T, source.positive)
    return replace(source.classifier, generic=(weights @ components, bias))


def variants(job, source, components):
    published, extended = adapted(job, "published"), adapted(job, "extended")
    width = len(published.scene[0])
    print(f"The encoder gives {width} of {source.features.shape[1]} dimensions.", flush=True)
    return {
        "generic": source.classifier,
        "published": published,
        "published, with no patch of the video": without_video(job),
        "the source's PCA, as wide as the encoder": on_components(source, components[:width]),
        "the source's PCA, five times as wide": on_components(source, components[: 5 * width]),
        "generic, with the plane of sizes": replace(source.classifier, perspective=extended.perspective),
        "extended": extended,
    }


def main():
    options = parser(__doc__)
    options.add_argument("--scenes", nargs="+", default=SCENES, choices=SCENES)
    arguments = options.parse_args()
    stills = Stills(arguments.shared / "stills" / "inria" / "train.json", CLASSES)
    source = train_generic(stills, 0, float)
    known = np.random.default_rng(0).permutation(source.features)[: training._MOST_PATCHES]
    components = principal_components(known).components_
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch) / "hog.safetensors"
        write_checkpoint(base, to_checkpoint("hog", [source.classifier], CLASSES))
        for name in arguments.scenes:
            scene = Scene(arguments, name)
            frames = Recording(scene.folder / "adapt.mp4")
            video = Batch(b"", tuple(Example(compress(frame.image), frame.size, ()) for frame in frames), ())
            job = TrainingJob([video], str(base), CLASSES, None, LONG_ROUND, 0, source=stills)
            for variant, classifier in variants(job, source, components).items():
                score = scene.score(map(SlidingWindow([classifier]).detect, scene.heldout))
                print(f"| {name} | {variant} | {score['ap50']} |", flush=True)


if __name__ == "__main__":
    main()
