import json
import os
import signal
import subprocess
import urllib.request

from testbed.processes import COMMAND, addresses, free_port, is_listening, running, traced, wait_for


def test_the_demo_answers_with_the_real_base_and_connects_to_nothing(real_base, program, tmp_path):
    port, trace = free_port(), traced(program("strace"), tmp_path / "calls")
    command = [*trace, *COMMAND, "demo", "--run", tmp_path / "run", "--dashboard", port, "--json"]

    def is_answered():
        return 'model="base"' in urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()

    with running(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        wait_for(lambda: is_listening(port) and is_answered())
        os.killpg(process.pid, signal.SIGINT)
        printed, said = process.communicate(timeout=30)
    result = json.loads(printed)
    assert "simulated" in said
    assert f"http://127.0.0.1:{port}/" in said
    assert (result["cameras"][0]["name"], result["served"]["base"] > 0) == ("simulated-0", True)
    assert addresses(tmp_path / "calls") == {("127.0.0.1", port)}
