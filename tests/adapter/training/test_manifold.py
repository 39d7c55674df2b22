from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from scipy.linalg import expm, logm, orth

from sightloop.adapter.training import NoCandidate, TrainingJob
from sightloop.adapter.training.manifold.autoencoder import Autoencoder, layer_sizes
from sightloop.adapter.training.manifold.generic import write_generic
from sightloop.adapter.training.manifold.subspace import geodesic_flow, intrinsic_dimension, principal_components
from sightloop.adapter.training.manifold.training import train_manifold
from sightloop.adapter.training.stills import Stills
from sightloop.core.boxes import corners
from sightloop.core.types import Frame
from sightloop.models.bases import hog
from sightloop.models.bases.base import load_base
from sightloop.models.bases.perspective import Perspective
from sightloop.models.bases.sliding_window import HogBase, classifiers_of
from sightloop.models.trained import load_detector
from sightloop.storage.checkpoints import read_checkpoint, write_checkpoint
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import ap50, batch, fallible_base, mine
from tests.tiny import save_stills

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("sizes", [[1498, 749, 375, 187, 94, 35], [1536, 768, 384, 192, 96, 48, 23]])
def test_layer_sizes_are_the_papers(sizes):
    assert layer_sizes(sizes[0], sizes[-1]) == sizes


def swiss_roll(random):
    turn, height = random.uniform(5, 14, 2000), random.uniform(0, 20, 2000)
    return np.c_[turn * np.cos(turn), height, turn * np.sin(turn)]


def helix(random):
    turn = random.uniform(0, 30, 2000)
    return np.c_[np.cos(turn), np.sin(turn), turn / 5]


def sphere(random):
    points = random.normal(size=(3000, 9))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


@pytest.mark.parametrize(("manifold", "dimension"), [(helix, 1), (swiss_roll, 2), (sphere, 8)])
def test_the_intrinsic_dimension_of_a_known_manifold_among_many_more(manifold, dimension):
    random = np.random.default_rng(0)
    points = manifold(random)
    embedded = points @ orth(random.normal(size=(60, points.shape[1]))).T
    assert intrinsic_dimension(np.r_[embedded, embedded[:50]]) == pytest.approx(dimension, rel=0.12)


def test_principal_components_keep_99_percent():
    points = np.random.default_rng(0).normal(size=(4000, 4)) * np.sqrt([60, 30, 9.5, 0.5])
    assert principal_components(points).n_components_ == 3


def test_the_geodesic_kernel_is_the_integral_of_projections_along_the_flow():
    random = np.random.default_rng(0)
    source = orth(random.normal(size=(12, 3)))
    target = orth(source + 0.2 * random.normal(size=(12, 3)))
    start, end = source @ source.T, target @ target.T
    turn = logm((np.eye(12) - 2 * end) @ (np.eye(12) - 2 * start)).real / 2
    steps = [expm(turn * t) @ start @ expm(-turn * t) for t in (np.arange(200) + 0.5) / 200]
    root = geodesic_flow(source, target)
    assert root @ root.T == pytest.approx(np.mean(steps, axis=0), abs=1e-4)


def test_the_autoencoder_ties_its_weights_and_follows_a_curve_that_no_line_does():
    torch.manual_seed(0)
    turn = np.linspace(-1.5, 1.5, 300)
    points = (np.c_[np.cos(turn) - 0.66, np.sin(turn)] @ orth(RANDOM.normal(size=(16, 2))).T).astype(np.float32)
    network = Autoencoder(layer_sizes(16, 1))
    assert sum(each.ndim == 2 for each in network.parameters()) == 4
    network.fit(points, 12, lambda share: None)
    error = (network(torch.from_numpy(points)).detach().numpy() - points) ** 2
    assert error.sum(axis=1).mean() < np.cos(turn).var() / 10


def test_a_window_has_the_same_features_and_score_alone_as_in_its_picture():
    grey = cv2.GaussianBlur(RANDOM.integers(0, 255, (120, 160), np.uint8), (0, 0), 1.5)
    window, place = hog.Window(16, 48), np.array([7 * 37 + 11])
    level = next(hog.pyramid(grey, 1, window))
    alone = window.describe([window.cut(grey, level.boxes(window, place)[0])] * 2)[1]
    # The outermost blocks feel the patch's edge a little.
    assert level.features(window, place)[0] == pytest.approx(alone, abs=0.05)
    assert level.scores(window, alone).argmax() == place[0]
    assert level.scores(window, alone).max() == pytest.approx(level.features(window, place)[0] @ alone, rel=1e-4)


def test_perspective_doubts_a_wrong_size_and_needs_several_places():
    def walker(x, y, stature=1):
        return corners(np.array([x, y]), np.array([0.3, 1]) * stature * (0.05 + 0.2 * y))

    seen = np.array([*(walker(*place) for place in RANDOM.random((80, 2))), *[walker(0.9, 0.1, 3)] * 60])
    right, wrong = Perspective.fitting(seen).doubt(np.array([walker(0.5, 0.5), walker(0.5, 0.5, 2)]))
    assert right < 0.05
    assert wrong > 0.5
    assert Perspective.fitting(seen[-60:]) is None


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """From one simulated yard's labelled stills to another yard."""
    folder, camera = tmp_path_factory.mktemp("hog"), SimulatedCamera(0)
    stills = Stills(save_stills(folder, SimulatedCamera(1), range(0, 600, 30)), ["person"])
    write_generic(folder / "hog.safetensors", stills, ["person"], lambda share: None)
    batches = list(mine(map(camera.frame, range(0, 120, 4)), fallible_base(camera)))
    return TrainingJob(batches, str(folder / "hog.safetensors"), ["person"], None, 0.25, 0, stills)


def scored(detector):
    camera, indices = SimulatedCamera(0), range(3000, 3400, 40)
    return ap50(camera, indices, [detector.detect(camera.frame(index)) for index in indices])


def test_the_generic_detector_finds_objects_smaller_than_its_window(job):
    base = load_base(job.base, ["person"])
    assert scored(base.published) > 40
    assert not base.second_look.detect(Frame(np.zeros((6, 6, 3), np.uint8), (6, 6)))


def test_adapting_gains_with_neither_tracklets_nor_a_background(job, tmp_path):
    bare = [
        replace(each, background=b"", examples=tuple(replace(example, regions=()) for example in each.examples))
        for each in job.batches
    ]
    write_checkpoint(tmp_path / "v1", train_manifold(replace(job, batches=bare), lambda share: None))
    assert scored(load_detector(read_checkpoint(tmp_path / "v1"))) > scored(load_base(job.base, ["person"]).published)


@pytest.mark.parametrize("form", ["published", "geodesic"])
def test_the_papers_detectors_scan_for_their_own_best_windows(job, form):
    (adapted,) = classifiers_of(train_manifold(replace(job, manifold=form), lambda share: None))
    (generic,) = HogBase(Path(job.base)).classifiers(["person"])
    grey, window = cv2.cvtColor(SimulatedCamera(0).frame(3000).image, cv2.COLOR_RGB2GRAY), adapted.window
    level = next(hog.pyramid(grey, 1, window))
    every = level.features(window, np.arange(level.scores(window, generic.generic[0]).size))
    best = np.argsort(-(adapted.encode(every) @ adapted.scene[0]))[:100]
    own, generics = (np.isin(best, np.argsort(-every @ each.generic[0])[:100]).mean() for each in (adapted, generic))
    assert own >= 0.8
    assert own > generics


def test_video_without_objects_gives_no_candidate(job):
    with pytest.raises(NoCandidate, match="too few objects"):
        train_manifold(replace(job, batches=[batch()]), lambda share: None)
