from dataclasses import replace

from sightloop.adapter.keyframes import KeyframePicker
from sightloop.stream.simulated import SimulatedCamera

BUSY = [SimulatedCamera().frame(index) for index in (0, 30, 60)]


def picked(count, pictures=BUSY, fps=8, taken=0, **changes):
    picker = KeyframePicker(taken)
    frames = (replace(pictures[n % len(pictures)], index=n, time=n / fps, **changes) for n in range(count))
    return [frame.index for frame in frames if picker.pick(frame)[0]]


def test_a_new_camera_gives_every_other_frame_or_every_frame_if_it_is_slow():
    assert picked(8) == [0, 2, 4, 6]
    assert picked(4, fps=2) == [0, 1, 2, 3]


def test_a_still_scene_is_looked_at_rarely():
    assert picked(200, BUSY[:1]) == [0, 80, 160]


def test_an_experienced_camera_rests_between_bursts():
    assert picked(1000, taken=3200) == list(range(0, 64, 2))


def test_damaged_frames_are_never_learned_from():
    assert picked(8, damaged=True) == []
