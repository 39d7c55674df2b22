import numpy as np
import pytest

from sightloop.adapter.gate.decision import ScoredVersion, decide, explain
from sightloop.adapter.gate.trial import SHARES, Evidence, Measure, Trial
from sightloop.core.deployment import ClassPolicy, Deployment, TierPolicy
from sightloop.core.verdict import describe
from sightloop.serving import view
from sightloop.stream.simulated import SimulatedCamera
from testbed.scenes import Night

DAY, NIGHT = (view.thumbnail(camera(0).frame(0).image) for camera in (SimulatedCamera, Night))


def evidence(base, *mixes):
    return Evidence(Measure(base), dict(zip(SHARES, map(Measure, mixes), strict=True)))


def scored(version, found, cheap=True, views=(DAY,), classes=1):
    trial = found if isinstance(found, Trial) else Trial({(0, 0): found})
    return ScoredVersion(version, cheap, np.array(views), classes, trial)


def deployment(version, best, fast):
    return Deployment(TierPolicy(version, ((ClassPolicy(best),),)), TierPolicy(version, ((ClassPolicy(fast),),)))


SERVING = deployment(1, 0.5, 1)
GOOD, WORSE, BAD = evidence(90, 94, 95, 94, 91), evidence(90, 93, 94, 92, 87), evidence(90, 88, 70, 30, 10)
EMPTY, FALSE_ALARMS = Trial({}), Trial({}, frozenset({(0, 0)}))


@pytest.mark.parametrize(
    ("candidate", "incumbent", "decided", "verdict"),
    [
        (GOOD, None, deployment(2, 0.5, 1), "v2 promoted"),
        (evidence(30, 70, 95, 96, 96), None, deployment(2, 1, 1), "v2 promoted"),
        (evidence(93, 96, 92, 85, 70), None, deployment(2, 0.25, 0), "v2 promoted"),
        (BAD, None, Deployment(), "v2 refused"),
        (GOOD, GOOD, deployment(2, 0.5, 1), "v2 promoted"),
        (WORSE, GOOD, SERVING, "v2 refused"),
        (BAD, BAD, Deployment(), "v1 rolled back"),
        (EMPTY, EMPTY, SERVING, "v2 refused"),
        (BAD, EMPTY, SERVING, "v2 refused"),
        (None, EMPTY, SERVING, ""),
        (None, FALSE_ALARMS, Deployment(), "v1 rolled back"),
    ],
)
def test_decisions(candidate, incumbent, decided, verdict):
    candidate = candidate and scored(2, candidate)
    serving, incumbents = (SERVING, [scored(1, incumbent)]) if incumbent else (Deployment(), [])
    assert decide(candidate, serving, incumbents) == decided
    explained = explain(2, serving, decided, [*filter(None, [candidate]), *incumbents])
    assert (describe(explained) if explained else "").partition(".")[0] == verdict


def test_each_class_is_judged_by_itself_and_one_without_evidence_stays_with_the_base():
    decided = decide(scored(1, Trial({(0, 0): GOOD, (0, 1): BAD}), classes=3), Deployment(), [])
    assert (decided.best.shares, decided.fast.shares) == ([0.5, 0, 0], [1, 0, 0])


def test_a_candidate_tried_at_night_keeps_what_the_day_had_earned():
    decided = decide(scored(2, GOOD, views=(NIGHT, DAY)), deployment(1, 0.75, 1), [scored(1, EMPTY)])
    assert (decided.best.version, decided.best.shares, decided.fast.shares) == (2, [0.5, 0.75], [1, 1])


def test_a_dear_model_can_take_best_but_not_fast_from_a_cheap_one():
    decided = decide(scored(2, evidence(90, 95, 97, 98, 98), cheap=False), SERVING, [scored(1, GOOD)])
    assert (decided.best.version, decided.fast.version) == (2, 1)
    assert decide(scored(2, GOOD, cheap=False), SERVING, [scored(1, GOOD)]) == SERVING
