import shutil
import tempfile
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from sightloop.adapter.mining.recorder import EpisodeRecorder
from sightloop.config import Settings
from sightloop.core.corrections import Controls
from sightloop.core.deployment import Deployment, TierPolicy
from sightloop.core.errors import InputError
from sightloop.core.types import Checkpoint
from sightloop.core.verdict import Outcome, TrialScores, Verdict
from sightloop.owner.steering import steer
from sightloop.service.remote import node
from sightloop.service.remote.bundle import pack, unpack
from sightloop.service.remote.downlink import SiteHandler
from sightloop.service.remote.keys import make_keys, read_keys
from sightloop.service.remote.protocol import Call, Envelope, compatibility_key
from sightloop.storage.checkpoints import DamagedCheckpoint
from sightloop.storage.episodes import EpisodeStore
from sightloop.storage.history import History
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Run
from sightloop.storage.versions import ModelStore
from sightloop.stream.simulated import SimulatedCamera

EPISODE = next(EpisodeRecorder().record(map(SimulatedCamera().frame, range(9))))


@pytest.fixture
def bundle(taught):
    with Run(taught) as run:
        return pack(run, run.camera(None), 0)


def test_a_version_whose_number_is_taken_gets_another_and_comes_only_once(run, camera, bundle):
    run.db.execute("INSERT INTO rounds VALUES (?, 9, 'specialist', 0, 0, 'v')", (bundle.deployment.version,))
    bundle.verdict = Verdict(Outcome.PROMOTED, 1, trials=(TrialScores(1),))
    for _ in range(2):
        unpack(run, camera, bundle, Settings())
    (swap,) = History(run, camera).swaps()
    assert ModelStore(run, camera).versions() == [swap.deployment.version] == [bundle.deployment.version + 1]
    assert swap.verdict == Verdict(Outcome.PROMOTED, 2, trials=(TrialScores(2),))


def test_a_version_that_comes_in_leaves_a_waiting_round_waiting(run, camera, bundle):
    RoundLog(run, camera).request("specialist", 36, is_long=False)
    unpack(run, camera, bundle, Settings())
    assert RoundLog(run, camera).has_waiting_round()


def test_weights_that_were_damaged_on_the_way_are_refused(run, camera, bundle):
    bundle.versions = {
        version: (content[:-1] + b"x", checksum) for version, (content, checksum) in bundle.versions.items()
    }
    with pytest.raises(DamagedCheckpoint):
        unpack(run, camera, bundle, Settings())
    assert not History(run, camera).swaps()


def sent(run, episode, terms=None):
    call = msgspec.Raw(msgspec.msgpack.encode(Call("gate", 0, Controls(), episode)))
    return Envelope(terms or compatibility_key(run, Settings()), call)


def test_the_teacher_takes_an_episode_once_and_refuses_another_version(run):
    handler, older = (
        SiteHandler(run, Settings()),
        compatibility_key(run, Settings()).replace("protocol 3", "protocol 1"),
    )
    assert "protocol 1" in handler.answer("yard", sent(run, EPISODE, older)).refusal
    assert not run.cameras()
    assert all(handler.answer("yard", sent(run, EPISODE)).taken for _ in range(2))
    assert (EpisodeStore(run, run.camera("yard/gate")).counts().waiting, len(run.cameras())) == (1, 1)


def test_a_paused_cameras_episodes_are_left_with_its_site(run):
    steer(run, camera := run.register("yard/gate", None), paused=True)
    assert not SiteHandler(run, Settings()).answer("yard", sent(run, EPISODE)).taken
    assert not EpisodeStore(run, camera).waiting()


@pytest.mark.parametrize(
    "change",
    [{"frames": ()}, {"frames": EPISODE.frames[::-1]}, {"background": b"text"}, {"usefulness": float("nan")}],
)
def test_an_impossible_episode_is_refused(run, change):
    with pytest.raises((ValueError, OSError)):
        SiteHandler(run, Settings()).answer("yard", sent(run, replace(EPISODE, **change)))
    assert not EpisodeStore(run, run.camera(None)).waiting()


def test_sites_can_be_added_and_the_wrong_file_is_named(tmp_path):
    make_keys(tmp_path, ["a"])
    first = shutil.copy(tmp_path / "a.json", tmp_path / "first.json")
    make_keys(tmp_path, ["a", "b"])
    assert read_keys(first, teaching=False).peers == read_keys(tmp_path / "b.json", teaching=False).peers
    assert list(read_keys(tmp_path / "teacher.json", teaching=True).peers) == ["a", "b"]
    with pytest.raises(InputError, match="a site's key file"):
        read_keys(first, teaching=True)


def test_a_fine_tuned_version_finds_the_base_where_its_new_machine_has_it(run, camera, taught):
    with Run(taught) as teacher:
        own = teacher.camera(None)
        ModelStore(teacher, own).save(9, Checkpoint("finetune", {"bias": np.ones(2)}, {"base": "/teacher/base"}))
        History(teacher, own).record(Deployment(TierPolicy(9)), Verdict(Outcome.PROMOTED, 9))
        unpack(run, camera, pack(teacher, own, 0), Settings())
    assert ModelStore(run, camera).load(9).settings["base"] == run.base


def test_a_node_deletes_what_a_dead_one_left_and_not_what_a_living_one_has(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    dead, living = node._new_scratch_folder(), node._new_scratch_folder()
    for folder in dead, living:
        (folder / "run").mkdir()
    with node._hold(living):
        node._new_scratch_folder()
    assert (dead.exists(), living.exists()) == (False, True)
