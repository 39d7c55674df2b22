"""The equations, label sources and automatic threshold of RoyChowdhury et al."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightloop.adapter.mining.hard_positives import HardPositives
from sightloop.adapter.mining.tracklets import Sighting, Tracklet
from sightloop.adapter.training.soft_labels import match_scores, relabel, soft_label
from sightloop.adapter.training.stills import SourceScores, precise_threshold
from sightloop.config import Settings
from sightloop.core.precision import Curve
from sightloop.core.types import Origin, Region
from sightloop.models.bases.base import Base
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import Fallible, batch, found, mine

FIGURE_2 = [(Origin.DETECTED, 0.78), (Origin.DETECTED, 0.83), (Origin.MISSED, 0.32)]


def taught(source=(), **settings):
    """The labels of the paper's figure 2, where θ is 0.5. The detector also fired once where no tracklet is."""
    one = batch(1)
    regions = tuple(Region((0, 0, 8, 8), 0, 1.0, *each) for each in FIGURE_2)
    example = replace(one.examples[0], regions=regions, base=found(*[(0, 0, 8, 8)] * 4, score=[0.78, 0.83, 0.32, 0.6]))
    (result,) = relabel([replace(one, examples=(example,))], Settings(**{"labels": "hp", **settings}), source)
    return [region.label for region in result.examples[0].regions]


@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ({"soft_labels": "hard"}, [1, 1, 1]),
        ({"soft_labels": "smooth", "softness": 1}, [0.78, 0.83, 0.5]),
        ({"soft_labels": "smooth", "softness": 0.3}, [0.934, 0.949, 0.85]),
        ({"soft_labels": "constrained"}, [0.78, 0.83, 1]),
        ({"labels": "det", "softness": 1}, [0.78, 0.83, 0.6]),
        ({"labels": "track", "softness": 1}, [0.5]),
    ],
)
def test_the_papers_worked_example(settings, labels):
    assert taught(**settings) == pytest.approx(labels)


def test_remapped_detections_take_the_sources_confident_scores_and_tracked_boxes_take_theta():
    assert taught([np.array([0.1, 0.9, 0.95, 0.99])], soft_labels="remap") == pytest.approx([0.9, 0.99, 0.5])


def test_histogram_specification_gives_the_sources_distribution():
    random = np.random.default_rng(0)
    target, source = random.uniform(0.5, 1, 50000), 1 - random.uniform(0, 0.5**0.5, 50000) ** 2
    assert match_scores(np.array([0.6, 0.75, 0.9]), target, source) == pytest.approx([0.68, 0.875, 0.98], abs=0.01)


def test_the_automatic_threshold_ranks_on_the_camera_as_the_precise_one_does_on_the_source():
    scores, right = np.linspace(1, 0.5, 101), np.arange(101) < 19
    precise = precise_threshold(Curve(scores, right.cumsum() / np.arange(1, 102), right.cumsum() / 19))
    assert precise == pytest.approx(0.905)
    rules = HardPositives(1, SourceScores([scores], [precise]))
    rules.observe(found(*[(0, 0, 8, 8)] * 101, score=np.linspace(0.5, 0.7, 101)), np.zeros(101))
    assert rules.thresholds() == pytest.approx([0.662])


@pytest.mark.parametrize(
    ("scores", "fps", "length"),
    [
        ([0.9] * 9, 30, 0),
        ([0.9] * 10, 30, 10),
        ([0.9] * 3, 6, 3),
        ([*[0.3] * 5, 0.9, 0.9, *[0.3] * 5], 30, 12),
        ([0.9, *[0.7] * 19], 30, 0),
    ],
)
def test_a_tracklet_is_kept_whole_if_it_has_two_detections_and_lasts_as_long_as_the_papers(scores, fps, length):
    sightings = tuple(Sighting(at / fps, np.array([0, 0, 9, 9]), score, 0) for at, score in enumerate(scores))
    assert sum(len(each.sightings) for each, _ in HardPositives(1, 0.8).judge([Tracklet(0, sightings)])) == length


def test_the_papers_hard_examples_are_real_misses():
    camera = SimulatedCamera(3)
    base = Base(Fallible(camera), Fallible(camera, 1))
    examples = [each for one in mine(map(camera.frame, range(80)), base, labels="hp") for each in one.examples]
    assert len(examples) == 80
    origins = [region.origin for example in examples for region in example.regions]
    assert set(origins) == {Origin.DETECTED, Origin.MISSED}
    assert 0.15 < origins.count(Origin.MISSED) / len(origins) < 0.35


share = st.floats(0.01, 1)


@given(st.sampled_from(Origin), share, share, share, st.floats(0, 1))
def test_a_soft_label_lies_between_its_score_and_1_and_keeps_the_order(origin, first, second, threshold, softness):
    low, high = (soft_label(origin, score, threshold, softness) for score in sorted((first, second)))
    assert (min(first, second) if origin is Origin.DETECTED else threshold) - 1e-9 <= low <= high <= 1 + 1e-9


@given(st.lists(share, min_size=2), st.lists(share, min_size=1))
def test_remapped_scores_keep_their_order_and_lie_among_the_sources(scores, source):
    mapped = match_scores(np.sort(scores), np.array(scores), np.array(source))
    assert (np.diff(mapped) >= -1e-9).all()
    assert min(source) <= mapped.min() <= mapped.max() <= max(source)
