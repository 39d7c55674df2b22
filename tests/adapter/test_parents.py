import numpy as np
import pytest

from sightloop.adapter.parents import parents
from sightloop.core.deployment import Deployment, TierPolicy
from sightloop.core.types import Checkpoint
from sightloop.core.verdict import Outcome, Verdict
from sightloop.storage.history import History
from sightloop.storage.rounds import RoundLog
from sightloop.storage.versions import ModelStore

PROMOTED, UNPROVEN, REFUSED = Outcome.PROMOTED, Outcome.UNPROVEN, Outcome.REFUSED


@pytest.mark.parametrize(
    ("outcomes", "serving", "expected"),
    [
        ([PROMOTED, REFUSED], 1, [1]),
        ([PROMOTED, UNPROVEN, REFUSED], 1, [2, 1]),
        ([PROMOTED, UNPROVEN], 0, []),
        ([PROMOTED, PROMOTED, UNPROVEN], 1, [1]),
        ([UNPROVEN], 0, [1]),
    ],
    ids=["refused", "unproven", "rolled back", "the owner went back", "none has passed"],
)
def test_training_goes_on_only_from_weights_that_the_gate_has_not_turned_down(run, camera, outcomes, serving, expected):
    served = 0
    for number, outcome in enumerate(outcomes, 1):
        RoundLog(run, camera).add_imported(number, "specialist", Verdict(outcome, number))
        ModelStore(run, camera).save(number, Checkpoint("specialist", {"w": np.ones(1)}, {"served_then": served}))
        served = number if outcome is PROMOTED else served
    History(run, camera).record(Deployment(TierPolicy(serving)), Verdict(Outcome.CHOSEN, serving))
    assert [number for number, _ in parents(run, camera, "specialist")] == expected
