from sightloop.owner.status import SHOWN_SWAPS, camera_status
from sightloop.owner.versions import versions_of
from sightloop.storage.run import Run
from testbed.site import aged_run


def cost_of_display(folder):
    """In hundreds of SQLite's own instructions."""
    steps = []
    with Run(folder) as run:
        run.db.set_progress_handler(lambda: steps.append(1), 100)
        status = camera_status(run, run.camera(None), SHOWN_SWAPS)
        versions = versions_of(run, run.camera(None), SHOWN_SWAPS)
    assert (status.history[0].version, len(status.history)) == (0, SHOWN_SWAPS + 1)
    assert [each.number for each in versions if each.serving] == [1]
    return len(steps)


def test_a_display_costs_the_same_however_old_the_run_is(tmp_path):
    young, old = (cost_of_display(aged_run(tmp_path / str(rounds), rounds)) for rounds in (600, 3000))
    assert old < 1.05 * young
