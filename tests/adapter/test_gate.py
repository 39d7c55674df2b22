import numpy as np
import pytest

from sightloop.adapter.gate import Trial, decide
from sightloop.models.history import Lineup

SERVING = Lineup(1, (0.5,), (True,))


def trial(base, alone, fused, jumpy=False):
    return Trial(np.atleast_1d(base), np.atleast_1d(alone), np.reshape(fused, (3, -1)), np.full(np.size(base), jumpy))


GOOD, WORSE, BAD = trial(90, 91, [94, 95, 94]), trial(90, 87, [93, 94, 92]), trial(90, 10, [88, 70, 30])
EMPTY, JUMPY = (trial(np.nan, np.nan, [np.nan] * 3, jumpy) for jumpy in (False, True))


@pytest.mark.parametrize(
    ("candidate", "serving", "incumbent", "lineup", "verdict"),
    [
        (GOOD, Lineup(), None, Lineup(2, (0.5,), (True,)), "v2 promoted"),
        (trial(30, 96, [70, 95, 96]), Lineup(), None, Lineup(2, (1.0,), (True,)), "v2 promoted"),
        (trial(93, 70, [96, 92, 85]), Lineup(), None, Lineup(2, (0.25,), (False,)), "v2 promoted"),
        (BAD, Lineup(), None, Lineup(), "v2 refused"),
        (GOOD, SERVING, GOOD, Lineup(2, (0.5,), (True,)), "v2 promoted"),
        (WORSE, SERVING, GOOD, SERVING, "v2 refused"),
        (BAD, SERVING, BAD, Lineup(), "v1 rolled back"),
        (EMPTY, SERVING, EMPTY, SERVING, "v2 refused"),
        (BAD, SERVING, EMPTY, SERVING, "v2 refused"),
        (None, SERVING, EMPTY, SERVING, "not trained"),
        (None, SERVING, JUMPY, Lineup(), "v1 rolled back"),
    ],
)
def test_decisions(candidate, serving, incumbent, lineup, verdict):
    decided, why = decide(2, candidate, serving, incumbent)
    assert decided == lineup
    assert why.startswith(verdict)


def test_a_class_without_evidence_stays_with_the_base():
    unseen = trial([90, np.nan], [91, np.nan], [[94, np.nan], [95, np.nan], [94, np.nan]])
    assert unseen.lineup(1) == Lineup(1, (0.5, 0.0), (True, False))
