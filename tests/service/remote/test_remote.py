import shutil
from dataclasses import replace

import msgspec
import pytest

from sightloop.adapter.mining.recorder import EpisodeRecorder
from sightloop.config import Settings
from sightloop.core.corrections import Controls
from sightloop.core.errors import InputError
from sightloop.owner.steering import steer
from sightloop.service.remote.downlink import Desk
from sightloop.service.remote.keys import make_keys, read_keys
from sightloop.service.remote.parcel import pack, unpack
from sightloop.service.remote.protocol import Call, Envelope, terms_of
from sightloop.storage.checkpoints import DamagedCheckpoint
from sightloop.storage.episodes import EpisodeStore
from sightloop.storage.history import History
from sightloop.storage.run import Run
from sightloop.storage.versions import ModelStore
from sightloop.stream.simulated import SimulatedCamera

EPISODE = next(EpisodeRecorder().record(map(SimulatedCamera().frame, range(9))))


@pytest.fixture
def parcel(taught):
    with Run(taught) as run:
        return pack(run, run.camera(None), 0)


def test_a_version_whose_number_is_taken_gets_another_and_comes_only_once(run, camera, parcel):
    run.db.execute("INSERT INTO rounds VALUES (?, 9, 'specialist', 0, 0, 'v')", (parcel.deployment.version,))
    for _ in range(2):
        unpack(run, camera, parcel, Settings())
    (swap,) = History(run, camera).swaps()
    assert ModelStore(run, camera).versions() == [swap.deployment.version] == [parcel.deployment.version + 1]
    assert f"v{swap.deployment.version} 97.8 alone" in swap.reason


def test_weights_that_were_damaged_on_the_way_are_refused(run, camera, parcel):
    parcel.versions = {
        version: (content[:-1] + b"x", checksum) for version, (content, checksum) in parcel.versions.items()
    }
    with pytest.raises(DamagedCheckpoint):
        unpack(run, camera, parcel, Settings())
    assert not History(run, camera).swaps()


def sent(run, episode, terms=None):
    call = msgspec.Raw(msgspec.msgpack.encode(Call("gate", 0, Controls(), episode)))
    return Envelope(terms or terms_of(run, Settings()), call)


def test_the_teacher_takes_an_episode_once_and_refuses_another_version(run):
    desk, older = Desk(run, Settings()), terms_of(run, Settings()).replace("protocol 2", "protocol 1")
    assert "protocol 1" in desk.answer("yard", sent(run, EPISODE, older)).refusal
    assert not run.cameras()
    assert all(desk.answer("yard", sent(run, EPISODE)).taken for _ in range(2))
    assert (EpisodeStore(run, run.camera("yard/gate")).counts().waiting, len(run.cameras())) == (1, 1)


def test_a_paused_cameras_episodes_are_left_with_its_site(run):
    steer(run, camera := run.register("yard/gate", None), paused=True)
    assert not Desk(run, Settings()).answer("yard", sent(run, EPISODE)).taken
    assert not EpisodeStore(run, camera).waiting()


@pytest.mark.parametrize(
    "change",
    [{"frames": ()}, {"frames": EPISODE.frames[::-1]}, {"background": b"text"}, {"usefulness": float("nan")}],
)
def test_an_impossible_episode_is_refused(run, change):
    with pytest.raises((ValueError, OSError)):
        Desk(run, Settings()).answer("yard", sent(run, replace(EPISODE, **change)))
    assert not EpisodeStore(run, run.camera(None)).waiting()


def test_sites_can_be_added_and_the_wrong_file_is_named(tmp_path):
    make_keys(tmp_path, ["a"])
    first = shutil.copy(tmp_path / "a.json", tmp_path / "first.json")
    make_keys(tmp_path, ["a", "b"])
    assert read_keys(first, teaching=False).peers == read_keys(tmp_path / "b.json", teaching=False).peers
    assert list(read_keys(tmp_path / "teacher.json", teaching=True).peers) == ["a", "b"]
    with pytest.raises(InputError, match="a site's key file"):
        read_keys(first, teaching=True)
