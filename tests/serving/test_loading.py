from dataclasses import replace

import pytest

from sightloop.core.tiers import Tier
from sightloop.models.trained import load_detector
from sightloop.serving.loading import load_versions, wanted_policies
from sightloop.storage.run import Run
from sightloop.storage.versions import ModelStore


@pytest.mark.parametrize("fault", ["method", "settings", "weights"])
def test_a_version_that_is_whole_but_wont_load_is_passed_over(fault, taught, caplog):
    with Run(taught, changing=True) as run:
        camera = run.camera(None)
        store, wanted = ModelStore(run, camera), {Tier.BEST: wanted_policies(run, camera, Tier.BEST)}
        newest = wanted[Tier.BEST][0].version
        stored = store.load(newest)
        wrong = {
            "method": "magic",
            "settings": {},
            "weights": {name: each[:1] if each.ndim else each for name, each in stored.weights.items()},
        }
        store.save(newest, replace(stored, **{fault: wrong[fault]}))
        versions = load_versions(store, wanted, lambda _, checkpoint: load_detector(checkpoint))
    assert newest not in [0, *(each.policy.version for each in versions.values())]
    assert "can't be loaded" in caplog.text
