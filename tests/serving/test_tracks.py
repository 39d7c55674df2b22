from dataclasses import replace

from sightloop.serving.tracks import Change, Tracks
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import found

FRAME = SimulatedCamera().frame(0)


def changes(looks):
    tracks = Tracks()
    frames = (
        (replace(FRAME, time=at / 8, segment=segment), found(*boxes)) for at, (segment, boxes) in enumerate(looks)
    )
    return [(at, change) for at, pair in enumerate(frames) for change in tracks.update(*pair)[1]]


def test_a_track_starts_when_confirmed_bridges_a_miss_and_ends_once():
    here, gone = (0, [(0, 0, 10, 30)]), (0, [])
    assert changes([here] * 3 + [gone] * 2 + [here] + [gone] * 20) == [
        (2, Change(True, 1, 0)),
        (16, Change(False, 1, 0)),
    ]
    assert changes([here] * 2 + [gone] * 20) == []


def test_no_track_crosses_a_reconnection():
    assert [change for _, change in changes([(segment, [(0, 0, 10, 30)]) for segment in (0, 0, 0, 1, 1, 1)])] == [
        Change(True, 1, 0),
        Change(False, 1, 0),
        Change(True, 2, 0),
    ]
