from dataclasses import replace

import numpy as np
import pytest

from sightloop.config import Settings
from sightloop.core.deployment import Deployment, TierPolicy
from sightloop.core.types import Checkpoint
from sightloop.storage.checkpoints import DamagedCheckpoint
from sightloop.storage.versions import ModelStore


def checkpoint(value):
    return Checkpoint("specialist", {"w": np.full(99, value, np.float32)}, {"size": [4, 3]}, np.zeros((1, 2), np.uint8))


def test_a_version_comes_back_as_saved(run, camera):
    ModelStore(run, camera).save(3, checkpoint(1.5))
    loaded = ModelStore(run, camera).load(3)
    assert (loaded.method, loaded.settings, list(loaded.weights)) == ("specialist", {"size": [4, 3]}, ["w"])
    assert (loaded.weights["w"] == 1.5).all()


@pytest.mark.parametrize("damage", [lambda data: data[:-50], lambda data: data[:-50] + b"\7" * 50, lambda data: b""])
def test_damage_is_noticed_and_the_last_whole_version_stands(run, camera, damage):
    store = ModelStore(run, camera)
    store.save(1, checkpoint(1))
    store.save(2, checkpoint(2))
    path = max(run.folder.rglob("*.safetensors"))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DamagedCheckpoint):
        store.load(2)
    assert store.latest_of_each()["specialist"].weights["w"][0] == 1


def served(*versions):
    return [Deployment(TierPolicy(version), TierPolicy(version)) for version in versions]


def test_pruning_keeps_what_has_served_and_the_newest(run, camera):
    store = ModelStore(run, camera)
    for version in 1, 2, 3, 4:
        store.save(version, checkpoint(version))
    store.prune(served(0, 2), Settings())
    assert store.versions() == [2, 4]


@pytest.mark.parametrize(("quota", "kept"), [(46, [1, 5, 7]), (67.4, [1, 4, 5, 7])])
def test_the_quota_takes_the_oldest_but_never_what_serves_or_its_fallback(run, camera, quota, kept):
    store = ModelStore(run, camera)
    for version in range(1, 8):
        store.save(version, replace(checkpoint(version), weights={"w": np.zeros(3_000_000, np.uint8)}))
    store.prune(served(1, 2, 3, 4, 5, 0, 1), Settings(buffer_megabytes=20, quota_megabytes=quota))
    assert store.versions() == kept
