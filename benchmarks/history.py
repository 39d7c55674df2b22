"""What `status` and the dashboard cost on a run of an hour, and on one with a year of rounds and swaps."""

import functools
import statistics
import tempfile
import timeit
from pathlib import Path

from fastapi.testclient import TestClient

from sightloop.dashboard.access import Access, run_token
from sightloop.dashboard.app import make_app
from sightloop.dashboard.service import Service
from testbed.processes import authorization
from testbed.site import aged_run
from testbed.videos import timed

ROUNDS = {"an hour": 5, "a year": 7700}
"""A busy camera has a round every 512 keyframes, and 450 keyframes an hour."""


def milliseconds(work):
    return 1000 * statistics.median(timeit.repeat(work, number=1, repeat=9))


def main():
    print("| run | `status` | `status --json` | the page's three requests | `/metrics` |\n" + "| --- " * 5 + "|")
    for name, rounds in ROUNDS.items():
        with tempfile.TemporaryDirectory() as scratch:
            run = aged_run(Path(scratch, "run"), rounds)
            app = make_app(Service(run), Access(run_token(run)))
            browser = TestClient(app, "http://localhost", headers=authorization(run))

            def get(*paths, browser=browser):
                for path in paths:
                    browser.get(path).raise_for_status()

            works = [
                functools.partial(timed, "status", "--run", run),
                functools.partial(timed, "status", "--run", run, "--json"),
                functools.partial(get, "/api/run", "/api/cameras/1", "/api/cameras/1/clips"),
                functools.partial(get, "/metrics"),
            ]
            print(f"| {name} |", *(f"{milliseconds(work):.0f} |" for work in works), flush=True)


if __name__ == "__main__":
    main()
