import time
from types import SimpleNamespace

from sightloop.config import Settings
from sightloop.service.plan import Plan
from sightloop.service.processes import Worker
from sightloop.service.workers.entry import log_crash
from testbed.processes import wait_for


def test_a_crash_loop_backs_off_is_marked_and_leaves_its_traceback(run, tmp_path, monkeypatch):
    worker, plan, waits = Worker("learner", "core.errors:nothing", 60), Plan(run.folder, (), Settings(), True), []
    clock = [time.monotonic()]
    monkeypatch.setattr("sightloop.service.processes.time", type("Time", (), {"monotonic": lambda: clock[0]}))
    for _ in range(8):
        start = clock[0]
        while worker.start_if_due(plan, tmp_path) or not worker.state.pid:
            clock[0] += 1
        waits.append(round(clock[0] - start))
        assert wait_for(lambda: worker.check(forgive=True)) == "died"
    assert waits == [0, 0, 1, 3, 7, 15, 31, 60]
    assert worker.state.failing
    assert (run.folder / "crashes.log").read_text().count("AttributeError") == 8


def test_a_long_crash_log_is_put_aside(run, tmp_path):
    (run.folder / "crashes.log").write_text("old" * 400_000)
    log_crash(SimpleNamespace(name="learner", plan=run), ValueError("100% new"))
    assert (run.folder / "crashes.old").read_text().startswith("old")
    assert "ValueError: 100% new" in (run.folder / "crashes.log").read_text()
