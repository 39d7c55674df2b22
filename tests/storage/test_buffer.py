import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sightloop.adapter.rounds import next_round, request_round
from sightloop.core.types import Checkpoint
from sightloop.core.verdict import Outcome, Verdict
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.rounds import RoundLog
from sightloop.storage.run import Run, own_run
from sightloop.storage.versions import ModelStore
from testbed.fakes import batch


def filled(run, camera, batches, most_bytes=10**9):
    buffer = ReplayBuffer(run, camera)
    with run.transaction():
        for each in batches:
            buffer.add(each, most_bytes)
    return buffer


def test_it_resumes_with_its_regions(run, camera):
    filled(run, camera, [batch(shade=10), batch(objects=2, shade=200)])
    with Run(run.folder) as reopened:
        buffer = ReplayBuffer(reopened, camera)
        assert buffer.read(buffer.entries())[1].examples[0].regions == batch(objects=2).examples[0].regions
        assert buffer.keyframes == 8


def test_it_stays_in_bounds_and_keeps_old_as_well_as_new(run, camera):
    entries = filled(run, camera, [batch()] * 300, 100_000).entries()
    assert 90_000 < sum(entry.bytes for entry in entries) <= 100_000
    assert {(entry.id - 1) // 60 for entry in entries} == {0, 1, 2, 3, 4}
    assert entries[-1].id == 300


def test_the_newest_stays_even_if_it_alone_is_too_large(run, camera):
    assert [entry.id for entry in filled(run, camera, [batch()] * 3, 10).entries()] == [3]


def test_a_damaged_entry_is_left_out(run, camera):
    buffer = filled(run, camera, [batch()] * 2)
    (content,) = run.db.execute("SELECT content FROM batches WHERE id = 1").fetchone()
    run.db.execute("UPDATE batches SET content = ? WHERE id = 1", (content[:200] + b"??" + content[202:],))
    assert len(buffer.read(buffer.entries())) == 1


@pytest.mark.parametrize(("trains", "expected"), [(True, [40, 80, 160, 250]), (False, [*range(40, 250, 16), 250])])
def test_rounds_fall_due_by_count_sooner_until_one_trains_and_a_last_one_only_once(run, camera, trains, expected):
    due = []
    for keyframes, last in [*((n, False) for n in range(0, 250, 8)), (250, True), (250, True)]:
        request_round(run, camera, "specialist", keyframes, last)
        if round := next_round(run):
            due.append(keyframes)
            if trains:
                ModelStore(run, camera).save(round.number, Checkpoint("specialist", {}, {}))
            RoundLog(run, round.camera).finish(round, Verdict(Outcome.PROMOTED))
    assert due == expected


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 3)), min_size=1, max_size=25), st.integers(20_000, 60_000))
@settings(max_examples=25)
def test_whatever_is_added_it_keeps_its_bound_its_count_and_its_newest(tmp_path_factory, shapes, most_bytes):
    with own_run(tmp_path_factory.mktemp("buffer") / "run", "a/base", ["person"]) as run:
        buffer = ReplayBuffer(run, run.register("yard", None))
        for keyframes, objects in shapes:
            buffer.add(batch(keyframes, objects), most_bytes)
            entries = buffer.entries()
            assert sum(entry.bytes for entry in entries) <= most_bytes
            assert (entries[-1].keyframes, entries[-1].position) == (keyframes, buffer.keyframes)
        assert buffer.keyframes == sum(keyframes for keyframes, _ in shapes)
        assert [each.objects for each in buffer.read(entries)] == [entry.objects for entry in entries]
