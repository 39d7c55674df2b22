from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from sightloop.core.episode import Episode, EpisodeFrame
from sightloop.storage.episodes import EpisodeCounts, EpisodeStore
from sightloop.storage.run import Run, own_run

EPISODE = Episode((EpisodeFrame(bytes(1000), 0, 0.0, True),), (32, 32), b"background", 1.0)


def filled(run, camera, usefulness, room=100):
    store = EpisodeStore(run, camera)
    for each in usefulness:
        store.add(replace(EPISODE, usefulness=each), room * 1200)
    return store


def test_the_most_useful_comes_first_and_survives_a_restart(run, camera):
    filled(run, camera, [1, 5, 2])
    with Run(run.folder) as reopened:
        store = EpisodeStore(reopened, camera)
        assert store.read(store.most_useful()) == replace(EPISODE, usefulness=5)


def test_a_full_store_gives_up_dull_old_episodes_and_keeps_the_fresh_ones(run, camera):
    store = filled(run, camera, [1, 9, *[1] * 20, 0, 0], room=6)
    assert [each.id for each in store.waiting()] == [2, 20, 21, 22, 23, 24]
    assert store.counts() == EpisodeCounts(waiting=6, labelled=0, dropped=18)


def test_one_that_was_dropped_while_it_was_being_labelled_is_not_counted_twice(run, camera):
    store = filled(run, camera, [1])
    store.drop(waiting := store.most_useful())
    assert not store.mark_labelled(waiting)
    assert store.counts() == EpisodeCounts(dropped=1)


@given(st.lists(st.one_of(st.none(), st.floats(0, 9)), min_size=1, max_size=30), st.integers(0, 5))
@settings(max_examples=20)
def test_every_episode_is_accounted_for_and_the_newest_is_always_kept(tmp_path_factory, events, room):
    with own_run(tmp_path_factory.mktemp("episodes") / "run", "a/base", ["person"]) as run:
        camera, added = run.register("yard", None), 0
        store = EpisodeStore(run, camera)
        for usefulness in events:
            if usefulness is not None:
                added += 1
                assert filled(run, camera, [usefulness], room).waiting()[-1].id == added
            elif store.waiting():
                store.mark_labelled(store.most_useful())
            counts = store.counts()
            assert counts.waiting <= max(room, 1)
            assert counts.waiting + counts.labelled + counts.dropped == added
