import pytest

from sightloop.core.deployment import ClassPolicy
from sightloop.serving.inference import combine
from testbed.fakes import covers, found

BOTH, ALONE = (20, 20, 40, 70), (100, 20, 120, 70)


@pytest.mark.parametrize("share", [0.25, 0.5, 0.75])
@pytest.mark.parametrize(
    ("base_score", "own_score", "is_reported"), [(0, 0.6, True), (0, 0.4, False), (0.95, 0, True), (0.5, 0, False)]
)
def test_a_fusion_reports_what_either_is_sure_of_below_what_both_see(share, base_score, own_score, is_reported):
    generic, own = found(BOTH, ALONE, score=[0.9, base_score]), found(BOTH, ALONE, score=[0.9, own_score])
    served = combine(generic, own, [ClassPolicy(share)], (200, 100))
    assert covers(served, ALONE) == is_reported
    assert covers(served, BOTH, threshold=served.scores.max())
