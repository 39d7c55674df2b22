import pytest

from sightloop.config import Settings
from sightloop.service.remote.fleet import node_settings


@pytest.mark.parametrize(("gpus", "device"), [(0, "cpu"), (1, "auto")])
def test_a_node_that_is_given_no_gpu_keeps_off_its_machines_gpus(gpus, device):
    assert node_settings(Settings(ray={"address": "auto", "gpus": gpus})).device == device
