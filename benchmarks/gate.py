"""How often the gate is right, by true labels. It uses the runs that `benchmarks.commands` leaves.

Each scene gets a pool of versions: the run's own, and some that are trained too briefly. Each is offered against the
base and against each other, on the run's last trial. Two simulated cameras are learned from a stand-in base.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.loop import replay, scratch_run
from benchmarks.scene import SCENES, Scene, parser
from sightloop.adapter.gate.decision import decide
from sightloop.adapter.gate.policies import ALONE
from sightloop.adapter.gate.split import split
from sightloop.adapter.gate.trial import BaseAnswers, make_trial
from sightloop.adapter.gate.tried import TriedVersion
from sightloop.adapter.recipe import Recipe
from sightloop.adapter.training.specialist.training import train_specialist
from sightloop.config import Settings
from sightloop.core.deployment import Deployment, TierPolicy
from sightloop.core.tiers import Tier
from sightloop.models.trained import load_detector
from sightloop.serving.background import stored_background
from sightloop.serving.inference import LoadedVersion
from sightloop.serving.predictor import Predictor
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.run import Run
from sightloop.storage.versions import ModelStore
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import ap50, fallible_base

BRIEF_EFFORTS = 0.1, 0.15, 0.35
"""Each goes on from the one before."""
HARM, GAIN = 3, 5
TIERS = Tier.BEST, Tier.FAST


@dataclass(frozen=True)
class Decision:
    change: float
    """In true AP50, of the tier that a promotion did the least for. 0 with no promotion."""
    on_offer: float
    """The candidate's true AP50 by itself, less that of what served `fast`."""
    is_taken: bool


class Truth:
    """The true AP50 of what a policy serves."""

    def __init__(self, run, versions, base, frames, score):
        self._run, self._versions, self._base, self._frames, self._score = run, versions, base, frames, score
        self._known = {}

    def of(self, policy):
        policy = policy if policy.used else TierPolicy()
        if policy not in self._known:
            served = {Tier.BEST: replace(self._versions[policy.version], policy=policy)} if policy.version else {}
            predictor = Predictor(self._base, Tier.BEST, served, stored_background(self._run, self._run.camera(None)))
            self._known[policy] = self._score([predictor.predict(frame).found for frame in self._frames])
        return self._known[policy]


def pool_and_trials(run, looks):
    camera = run.camera(None)
    store, buffer = ModelStore(run, camera), ReplayBuffer(run, camera)
    checkpoints = list(store.load_whole(store.versions()).values())
    training, episodes = split(buffer.entries(), checkpoints, buffer.read)
    recipe, brief = Recipe(run.base, run.classes, Settings()), None
    for effort in BRIEF_EFFORTS:
        brief = train_specialist(
            replace(recipe.training_job(buffer.read(training), brief, False, 0), effort=effort), id
        )
        checkpoints.append(replace(brief, views=checkpoints[-1].views))
    versions = {
        number: LoadedVersion(TierPolicy(number), each.method, load_detector(each), each.views)
        for number, each in enumerate(checkpoints, 1)
    }
    base = BaseAnswers(looks)
    return versions, [make_trial(each, base, 1, float) for each in episodes]


def decisions(versions, trials, truth):
    tried = [TriedVersion(version, trials, float) for version in versions.values()]
    firsts = {version: decide(version, Deployment(), [], 1) for version in tried}
    # A version that the gate turns down is never an incumbent.
    incumbents = [None, *(version for version, deployment in firsts.items() if deployment.versions)]
    for candidate, incumbent in itertools.product(tried, incumbents):
        if candidate is incumbent:
            continue
        before = firsts[incumbent] if incumbent else Deployment()
        after = decide(candidate, before, [incumbent] if incumbent else [], 1)
        won = [tier for tier in TIERS if after.policy(tier).version == candidate.number and after.policy(tier).used]
        change = min((truth.of(after.policy(tier)) - truth.of(before.policy(tier)) for tier in won), default=0)
        alone = TierPolicy(candidate.number, ((ALONE,),) * len(candidate.views))
        yield Decision(change, truth.of(alone) - truth.of(before.fast), Tier.FAST in won)


def real(arguments, name):
    scene = Scene(arguments, name)
    with Run(arguments.runs / name) as run:
        base = scene.base("heldout")
        versions, trials = pool_and_trials(run, base.cheaper_looks)
        truth = Truth(run, versions, base, scene.heldout, lambda found: scene.score(found)["ap50"])
        return list(decisions(versions, trials, truth))


def simulated(seed):
    camera, later = SimulatedCamera(seed), range(5000, 5600, 10)
    base, frames = fallible_base(camera), list(map(camera.frame, later))
    with scratch_run(["person"]) as run:
        list(replay(run, map(camera.frame, range(300)), base, effort=0.25))
        versions, trials = pool_and_trials(run, None)
        truth = Truth(run, versions, base, frames, lambda found: ap50(camera, later, found))
        return list(decisions(versions, trials, truth))


def row(name, made):
    changes = np.array([decision.change for decision in made])
    gains = [decision.is_taken for decision in made if decision.on_offer > GAIN]
    cells = (
        name,
        len(made),
        (changes < -HARM).sum(),
        f"{abs(min(changes.min(), 0)):.1f}",
        f"{sum(gains)} of {len(gains)}",
    )
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main():
    options = parser(__doc__)
    options.add_argument("--scenes", nargs="*", default=list(SCENES), choices=SCENES)
    options.add_argument("--simulated", nargs="*", type=int, default=[1, 2], help="the cameras' seeds")
    arguments, everything = options.parse_args(), []
    print(f"| scene | decisions | promotions over {HARM} points worse | largest loss | gains over {GAIN} taken |")
    print("| --- " * 5 + "|")
    for name in [*arguments.scenes, *arguments.simulated]:
        made = real(arguments, name) if name in SCENES else simulated(name)
        row(name if name in SCENES else f"simulated camera {name}", made)
        everything += made
    row("all", everything)


if __name__ == "__main__":
    main()
