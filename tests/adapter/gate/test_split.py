from dataclasses import replace

import pytest

from sightloop.adapter.gate.split import split
from sightloop.core.pictures import compress
from sightloop.core.types import Checkpoint
from sightloop.storage.buffer import ReplayBuffer
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import batch

DAY = compress(SimulatedCamera().frame(0).image[::2, ::2])
NIGHT = compress(SimulatedCamera().frame(0).image[::2, ::2] // 3)


def add(buffer, count, light=DAY, keyframes=16, objects=4, most_bytes=10**9, spared=()):
    for _ in range(count):
        buffer.add(replace(batch(keyframes, objects), background=light), most_bytes, spared=spared)


def ids_after(buffer, *trained):
    versions = [Checkpoint("specialist", {}, {"trained_until": until, "kept_out": ids}) for until, ids in trained]
    training, trials = split(buffer.entries(), versions, buffer.read)
    return [entry.id for entry in training], [[entry.id for entry in trial.entries] for trial in trials]


def test_the_gate_gets_the_newest_video_and_none_that_was_trained_on(run, camera):
    add(buffer := ReplayBuffer(run, camera), 10)
    assert ids_after(buffer) == ([*range(1, 9)], [[9, 10]])
    assert ids_after(buffer, (9, [])) == ([*range(1, 10)], [[10]])


def test_the_gates_share_stays_small_on_a_camera_that_is_mostly_empty(run, camera):
    add(buffer := ReplayBuffer(run, camera), 3)
    add(buffer, 100, keyframes=6, objects=0)
    assert ids_after(buffer)[1] == [[3, *range(92, 104)]]


def test_the_days_trial_lasts_through_the_night_and_a_full_buffer_until_the_next_day_replaces_it(run, camera):
    add(buffer := ReplayBuffer(run, camera), 10)
    add(buffer, 40, NIGHT, most_bytes=sum(entry.bytes for entry in buffer.entries()), spared=[9, 10])
    assert ids_after(buffer, (40, [9, 10]))[1][1] == [9, 10]
    add(buffer, 6, objects=12)
    training, (day, night) = ids_after(buffer, (40, [9, 10]))
    assert {9, 10} <= set(training)
    assert (day[-1], night[-1]) == (56, 50)


@pytest.mark.parametrize(("objects", "trial"), [(3, [9, 10, 11, 12, 13, 14]), (12, [12, 13, 14])])
def test_older_episodes_stay_on_trial_while_the_newer_show_few_objects(run, camera, objects, trial):
    add(buffer := ReplayBuffer(run, camera), 14, objects=objects)
    assert ids_after(buffer, (7, [*range(8, 12)]))[1] == [trial]
