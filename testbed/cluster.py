"""A real Ray cluster on loopback."""

import contextlib
import subprocess
import sys

import psutil

from testbed.processes import running

CLUSTER = """
import sys
from ray.cluster_utils import Cluster
from ray._private.node import Node
# Even with its dashboard and usage statistics off, this server asks the clouds' metadata services where it runs.
assert Node.start_api_server
Node.start_api_server = lambda *_, **__: None
cluster = Cluster()
for cpus in 0, 4, 4:
    cluster.add_node(num_cpus=cpus, object_store_memory=10**8, include_dashboard=False, no_monitor=True)
print(cluster.address, flush=True)
sys.stdin.read()
"""
ON_LOOPBACK = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextlib.contextmanager
def ray_cluster():
    """A head that takes no work, and two nodes that do. Set `ON_LOOPBACK` in the environment first."""
    with running([sys.executable, "-c", CLUSTER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        family = psutil.Process(process.pid)
        try:
            yield process.stdout.readline().strip(), family
        finally:
            kill(family.children(recursive=True))


def kill(processes):
    for each in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            each.kill()


def kill_node_of(family, worker):
    for node in (each for each in family.children() if each.name() == "raylet"):
        if worker in [each.name() for each in node.children(recursive=True)]:
            return kill([node, *node.children(recursive=True)])
    raise LookupError(f"no node has {worker}")
