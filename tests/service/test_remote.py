import shutil

import msgspec
import pytest

from sightloop.adapter.controls import Controls
from sightloop.adapter.keyframes import Keyframe
from sightloop.config import Settings
from sightloop.errors import InputError
from sightloop.models.checkpoints import DamagedCheckpoint
from sightloop.models.history import History
from sightloop.models.store import ModelStore
from sightloop.run import Run
from sightloop.service.remote.downlink import Desk
from sightloop.service.remote.keys import make_keys, read_keys
from sightloop.service.remote.parcel import pack, unpack
from sightloop.service.remote.protocol import Call, Envelope, Upload, terms_of
from sightloop.service.remote.uplink import Backlog
from sightloop.stream.simulated import SimulatedCamera
from tests.fakes import found

UPLOAD = Upload.of(Keyframe(SimulatedCamera().frame(0), found((1, 2, 3, 4))))


@pytest.fixture
def parcel(taught):
    with Run(taught) as run:
        return pack(run, run.camera(None), 0)


def test_a_version_whose_number_is_taken_gets_another_and_comes_only_once(run, camera, parcel):
    run.db.execute("INSERT INTO rounds VALUES (?, 9, 'specialist', 0, 0, 'v')", (parcel.lineup.version,))
    for _ in range(2):
        unpack(run, camera, parcel, Settings())
    (swap,) = History(run, camera).swaps()
    assert ModelStore(run, camera).versions() == [swap.lineup.version] == [parcel.lineup.version + 1]
    assert f"v{swap.lineup.version} 97.8 alone" in swap.reason


def test_weights_that_were_damaged_on_the_way_are_refused(run, camera, parcel):
    parcel.versions = {
        version: (content[:-1] + b"x", checksum) for version, (content, checksum) in parcel.versions.items()
    }
    with pytest.raises(DamagedCheckpoint):
        unpack(run, camera, parcel, Settings())
    assert not History(run, camera).swaps()


def test_the_backlog_keeps_the_newest_within_its_bound():
    backlog = Backlog(int(3.5 * UPLOAD.bytes))
    for camera in range(10):
        backlog.add(camera, UPLOAD)
    assert (backlog.bytes, backlog.oldest()[0]) == (3 * UPLOAD.bytes, 7)


def test_the_teacher_takes_a_keyframe_once_and_refuses_another_version(run):
    class Labeller(list):
        def send(self, message):
            return self.append(message) or True

    desk, terms = Desk(run, Settings(), labeller := Labeller()), terms_of(run, Settings())
    call = msgspec.Raw(msgspec.msgpack.encode(Call("gate", 0, Controls(), UPLOAD)))
    assert "protocol 0" in desk.answer("yard", Envelope(terms.replace("protocol 1", "protocol 0"), call)).refusal
    assert not run.cameras()
    assert all(desk.answer("yard", Envelope(terms, call)).taken for _ in range(2))
    assert (len(labeller), run.camera(None).name) == (1, "yard/gate")


def test_sites_can_be_added_and_the_wrong_file_is_named(tmp_path):
    make_keys(tmp_path, ["a"])
    first = shutil.copy(tmp_path / "a.json", tmp_path / "first.json")
    make_keys(tmp_path, ["a", "b"])
    assert read_keys(first, teaching=False).peers == read_keys(tmp_path / "b.json", teaching=False).peers
    assert list(read_keys(tmp_path / "teacher.json", teaching=True).peers) == ["a", "b"]
    with pytest.raises(InputError, match="a site's key file"):
        read_keys(first, teaching=True)
