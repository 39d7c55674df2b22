"""A short, seeded turn of each fault. Each function checks its own promises, and `benchmarks.chaos` times them."""

import subprocess

import pytest

from testbed import faults
from tests.conftest import lacking


@pytest.fixture(autouse=True)
def server(mediamtx):
    pass


def test_workers_that_are_killed_or_frozen_come_back(tmp_path):
    assert faults.workers(tmp_path, 5, seed=1)["faults, and those in the middle of a write"][0] == 5


def test_killing_the_service_leaves_no_orphan_and_loses_nothing(tmp_path):
    assert faults.service(tmp_path, 3, seed=1)["swaps and label files kept"] > 4


def test_cameras_that_stall_die_and_change_size_are_answered_again(tmp_path):
    assert faults.cameras(tmp_path, 4, seed=1)["faults"] == 4


def test_a_full_disk_pauses_learning_and_not_detection(program, tmp_path):
    if subprocess.run([program("unshare"), "--map-root-user", "--mount", "true"]).returncode:
        lacking("user namespaces, for a small file system")
    assert faults.disk(tmp_path, 1, seed=1)["times filled"] == 1


def test_detection_goes_on_beside_consumers_that_read_nothing(tmp_path):
    assert "dropped" in faults.consumers(tmp_path, 2, seed=1)
