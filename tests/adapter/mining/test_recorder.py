from dataclasses import replace

import numpy as np

from sightloop.adapter.mining.recorder import FIRST_KEYFRAMES, KEYFRAMES_A_SECOND, EpisodeRecorder
from sightloop.core.pictures import decompress, resize
from sightloop.core.types import Frame
from sightloop.stream.simulated import SimulatedCamera
from testbed.scenes import Deserted

YARD = resize(Deserted().frame(0).image, (192, 144))


def film(seconds, draw, fps=8, **changes):
    """The still yard, with a dark figure at each place that `draw` gives for a time."""
    for index in range(round(seconds * fps)):
        image = YARD.copy()
        for x, y in draw(index / fps):
            image[round(y) : round(y) + 24, round(x) : round(x) + 8] = 0
        yield replace(Frame(image, (192, 144), index, index / fps), **changes)


def pacing(time):
    return [(15 * time % 180, 50)]


def crossing_at(start):
    return lambda time: [(18 * (time - start), 110)] if start <= time < start + 10 else []


def recorded(frames, **options):
    return list(EpisodeRecorder(**options).record(frames))


def times(episodes):
    return np.array([frame.time for episode in episodes for frame in episode.frames])


def test_a_new_camera_stores_every_frame_and_every_other_one_is_a_keyframe():
    first, second, *_ = recorded(film(8, pacing))
    assert [frame.index for frame in (*first.frames, *second.frames)] == list(range(46))
    assert [frame.is_keyframe for frame in first.frames] == [True, False] * 11 + [True]


def test_every_frame_of_a_slow_camera_is_a_keyframe():
    assert [(len(each.frames), each.keyframes) for each in recorded(film(12, pacing, fps=2))] == [(12, 12)] * 2


def test_frames_are_stored_closer_together_for_quick_objects():
    slow, quick = (recorded(film(6, lambda time, v=speed: [(v * time % 180, 50)], fps=30))[1] for speed in (10, 150))
    assert np.diff(times([slow])).min() > 0.09
    assert np.diff(times([quick])).max() < 0.04


def test_a_still_scene_is_recorded_briefly_and_rarely():
    episodes = recorded(film(300, lambda time: []))
    assert [round(each.frames[0].time / 120) for each in episodes] == [0, 1, 2]
    assert all(each.usefulness == 0 and each.keyframes < 8 for each in episodes)


def test_many_still_clips_are_recorded_as_rarely_as_one():
    assert len(recorded(frame for segment in range(50) for frame in film(2, lambda time: [], segment=segment))) == 1


def test_noise_is_not_movement():
    assert [each.usefulness for each in recorded(map(Deserted().frame, range(160)))] == [0]


def test_a_crossing_of_a_quiet_yard_is_recorded_whole_however_old_the_camera():
    episodes = [each for each in recorded(film(80, crossing_at(50)), keyframes=10**6) if each.usefulness]
    stored = times(episodes)
    assert stored[0] < 50.3
    assert stored[-1] > 59.5
    assert np.diff(stored).max() < 0.3
    assert np.abs(decompress(episodes[-1].background).astype(int) - YARD).mean() < 8


def test_a_busy_camera_slows_down_and_still_has_room_for_something_new():
    episodes = recorded(film(600, lambda time: pacing(time) + crossing_at(500)(time)))
    early = sum(each.keyframes for each in episodes if each.frames[0].time < 490)
    assert FIRST_KEYFRAMES <= early <= FIRST_KEYFRAMES + 490 * KEYFRAMES_A_SECOND
    newcomer = [each for each in episodes if 500 <= each.frames[0].time < 510]
    assert len(newcomer) >= 2
    assert newcomer[0].usefulness > episodes[episodes.index(newcomer[0]) - 1].usefulness


def test_a_small_thing_that_never_rests_does_not_use_up_a_new_cameras_share():
    episodes = recorded(film(100, lambda time: [(20 + 3 * np.sin(7 * time), 10)]))
    assert sum(each.keyframes for each in episodes) <= 48


def test_damaged_frames_are_never_learned_from():
    assert recorded(film(8, pacing, damaged=True)) == []


def test_a_panning_camera_gives_nothing():
    frames = map(SimulatedCamera().frame, range(60))
    assert recorded(replace(each, image=np.roll(each.image, 9 * each.index, axis=1)) for each in frames) == []
