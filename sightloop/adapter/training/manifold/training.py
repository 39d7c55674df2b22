"""Algorithms 1 to 3 of the paper. Of the buffer it uses only the pictures: no tracklet, and no background."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

import cv2
import numpy as np
import torch
from sklearn.linear_model import Ridge

from sightloop.adapter.training import NoCandidate, TrainingJob
from sightloop.adapter.training.manifold.autoencoder import Autoencoder, layer_sizes
from sightloop.adapter.training.manifold.generic import Source, fit_default_svm, fit_svm, train_generic
from sightloop.adapter.training.manifold.subspace import geodesic_flow, intrinsic_dimension, principal_components
from sightloop.adapter.training.stills import Stills
from sightloop.core.boxes import iou
from sightloop.core.pictures import decompress
from sightloop.core.types import Checkpoint
from sightloop.models.bases.perspective import Perspective
from sightloop.models.bases.sliding_window import (
    Classifier,
    HogBase,
    Layer,
    Windows,
    finest_scale,
    merge,
    to_checkpoint,
)

_MOST_FRAMES = 160
_MOST_PATCHES = 5000
"""Of the source and of the video, each, in feature learning."""
_FEWEST_PATCHES = 10
_BATCHES = 4
_FLOW_DIMENSIONS = 100
_VIDEO_WEIGHT = 5
_LAYERS_READ = 2
"""The narrowest layer keeps what varies most, and too little of what tells an object from its surroundings."""

_sources: WeakKeyDictionary[Stills, dict[int, Source]] = WeakKeyDictionary()


def train_manifold(job: TrainingJob, progress: Callable[[float], None]) -> Checkpoint:
    assert job.source
    torch.manual_seed(job.seed)
    random, classifiers = np.random.default_rng(job.seed), []
    jpegs = [example.jpeg for batch in job.batches for example in batch.examples]
    jpegs = [jpegs[at] for at in random.permutation(len(jpegs))[:_MOST_FRAMES]]
    sources = _sources.setdefault(job.source, {})
    for class_id, generic in enumerate(HogBase(Path(job.base)).classifiers(job.classes)):

        def advance(share: float = 0, done: int = class_id) -> None:
            progress((done + share) / len(job.classes))

        if class_id not in sources:
            sources[class_id] = train_generic(job.source, class_id, lambda _: advance())
        if sources[class_id].classifier.window != generic.window:
            raise NoCandidate("the source images are not those that the base was made from")
        video = []
        for jpeg in jpegs:
            advance()
            grey = cv2.cvtColor(decompress(jpeg), cv2.COLOR_RGB2GRAY)
            video.append(generic.propose(grey, finest_scale(grey), most=300))
        classifiers.append(_adapt(generic, sources[class_id], video, job, random, advance))
    if not any(each.scene for each in classifiers):
        raise NoCandidate("the generic detector finds too few objects")
    return to_checkpoint("manifold", classifiers, job.classes)


def _adapt(
    generic: Classifier,
    source: Source,
    video: Sequence[Windows],
    job: TrainingJob,
    random: np.random.Generator,
    progress: Callable[[float], None],
) -> Classifier:
    detections = [merge(each.boxes, each.margins).above(0.5).boxes for each in video]
    sampled = np.concatenate(list(map(_nearest_features, video, detections, strict=True)))
    sampled = random.permutation(sampled)[:_MOST_PATCHES]
    if len(sampled) < _FEWEST_PATCHES:
        return generic
    known = source.features[random.permutation(len(source.features))[:_MOST_PATCHES]]
    if job.manifold == "geodesic":
        return _under_geodesic_flow(generic, source, known, sampled)
    patches = np.concatenate([known, sampled])
    encoder = _learn_features(patches, max(round(_BATCHES * job.effort), 1), progress)
    if job.manifold == "extended":
        perspective = Perspective.fitting(np.concatenate(detections))
        adapted = replace(generic, encoder=encoder[:_LAYERS_READ], perspective=perspective, generic_share=0.5)
        return _extended(adapted, source, video, random)
    return _as_published(replace(generic, encoder=encoder), source, patches)


def _under_geodesic_flow(generic: Classifier, source: Source, known: np.ndarray, sampled: np.ndarray) -> Classifier:
    bases = [principal_components(each).components_ for each in (known, sampled)]
    dimensions = min(_FLOW_DIMENSIONS, *map(len, bases))
    flow = geodesic_flow(bases[0][:dimensions].T, bases[1][:dimensions].T).astype(np.float32)
    weights, bias = fit_svm(source.features @ flow, source.positive)
    scene = flow @ weights, bias
    return replace(generic, generic=scene, scene=scene)


def _as_published(encoding: Classifier, source: Source, patches: np.ndarray) -> Classifier:
    """It scans with the linear function that is nearest to its own margin, since the encoder is nearly linear."""
    scene = fit_default_svm(encoding.encode(source.features), source.positive)
    margins = encoding.encode(patches) @ scene[0] + scene[1]
    nearest = Ridge().fit(patches, margins)
    return replace(encoding, generic=(nearest.coef_, np.array([nearest.intercept_], np.float32)), scene=scene)


def _extended(adapted: Classifier, source: Source, video: Sequence[Windows], random: np.random.Generator) -> Classifier:
    codes, labels, weights = adapted.encode(source.features), source.positive, np.ones(len(source.positive))
    for features, label in zip(_told_apart(adapted, video, random), (True, False), strict=True):
        codes, labels = np.r_[codes, adapted.encode(features)], np.r_[labels, np.full(len(features), label)]
        weights = np.r_[weights, np.full(len(features), _VIDEO_WEIGHT)]
    scale = float(np.sqrt(source.features.var(axis=0).sum() / codes.var(axis=0).sum()))
    direction, bias = fit_svm(codes * scale, labels, weights)
    return replace(adapted, scene=(direction * scale, bias))


def _nearest_features(windows: Windows, detections: np.ndarray) -> np.ndarray:
    """Those of one window a detection. Its near copies would lower the intrinsic dimension."""
    return windows.features[[int(overlaps.argmax()) for overlaps in iou(detections, windows.boxes)]]


def _learn_features(features: np.ndarray, batches: int, progress: Callable[[float], None]) -> tuple[Layer, ...]:
    pca = principal_components(features)
    points = pca.transform(features)
    goal = int(np.clip(round(intrinsic_dimension(points)), 1, points.shape[1]))
    network = Autoencoder(layer_sizes(points.shape[1], goal))
    network.fit(points, batches, progress)
    if not all(each.isfinite().all() for each in network.parameters()):
        raise NoCandidate("the autoencoder diverged")
    (weights, biases), *rest = network.encoder()
    # The projection is linear, so it folds into the first layer.
    first = pca.components_.T @ weights
    return (first, biases - pca.mean_ @ first), *rest


def _told_apart(judge: Classifier, video: Sequence[Windows], random: np.random.Generator) -> list[np.ndarray]:
    """The windows that lie on a likely object, and some that lie on none."""
    objects, scenery = [], []
    for windows in video:
        found = merge(windows.boxes, judge.margins(windows))
        overlap = iou(found.boxes, windows.boxes)
        objects.append(windows.features[np.argsort(-overlap[found.scores > 0.45])[:, :2].ravel()])
        clear = np.flatnonzero(overlap[found.scores > 0.3].max(axis=0, initial=0) < 0.4)
        scenery.append(windows.features[random.permutation(clear)[:30]])
    return [np.concatenate(objects), np.concatenate(scenery)]
