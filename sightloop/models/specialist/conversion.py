"""Converting a specialist in a process of its own. As a program, it takes the checkpoint on standard input."""

import subprocess
import sys

from sightloop.core.codec import from_bytes, to_bytes
from sightloop.core.errors import NotConvertible
from sightloop.core.types import Checkpoint
from sightloop.models.runtimes.conversion import converted, is_converted
from sightloop.models.specialist.detector import graph_of


def convert_apart(checkpoint: Checkpoint) -> None:
    """Unless that is cached. In a camera's process it would hold Python's lock for seconds, and leave torch behind."""
    if is_converted(graph_of(checkpoint)):
        return
    command = [sys.executable, "-P", "-m", __spec__.name]
    done = subprocess.run(command, input=to_bytes(checkpoint), capture_output=True)
    if done.returncode:
        raise NotConvertible(done.stderr.decode(errors="replace").strip().rpartition("\n")[2].partition(": ")[2])


if __name__ == "__main__":
    converted(graph_of(from_bytes(sys.stdin.buffer.read(), Checkpoint)))
