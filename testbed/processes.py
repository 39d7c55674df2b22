"""Running the real command."""

import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress

import psutil

from sightloop.dashboard.access import TOKEN_FILE

COMMAND = [sys.executable, "-m", "sightloop"]


def sightloop(*arguments, **environment):
    command = [*COMMAND, *map(str, arguments)]
    options = {"env": {**os.environ, **environment}, "timeout": 400, "start_new_session": True}
    return subprocess.run(command, capture_output=True, text=True, **options)


def answer(*arguments):
    done = sightloop(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@contextmanager
def running(command, **options):
    """In a process group of its own, as a terminal would start it."""
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, text=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, 9)
        process.wait()


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def authorization(run):
    """The header that the dashboard of that run asks for, once it has started."""
    return {"Authorization": f"Bearer {(run / TOKEN_FILE).read_text().strip()}"}


def fetch(run, port, path):
    """The status and the text of the dashboard's answer."""
    request = urllib.request.Request(f"http://127.0.0.1:{port}/{path}", headers=authorization(run))
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def all_gone(processes):
    with suppress(psutil.NoSuchProcess):
        return not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in processes)


def traced(strace, log):
    """Goes before a command, to note every address that it or its children bind or connect to."""
    return [strace, "-DfqI3", "--seccomp-bpf", "-e", "trace=connect,bind", "-o", log]


def addresses(log):
    """Without port 0, which only asks for any free one."""
    found = re.findall(r'sin6?_port=htons\((\d+)\).*?"([\w.:]+)"', log.read_text())
    return {(host, int(port)) for port, host in found if port != "0"}
