import json
import subprocess

from testbed.processes import COMMAND, addresses, free_port, traced


def test_the_demo_gives_the_real_base_something_to_learn_and_connects_to_nothing(real_base, program, tmp_path):
    port, trace = free_port(), traced(program("strace"), tmp_path / "calls")
    command = [
        *trace,
        *COMMAND,
        "demo",
        "--run",
        tmp_path / "run",
        "--duration",
        "8",
        "--dashboard",
        str(port),
        "--json",
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=400)
    result = json.loads(done.stdout)
    assert "simulated" in done.stderr
    assert f"http://127.0.0.1:{port}/" in done.stderr
    assert result["cameras"][0]["name"] == "simulated-0"
    assert result["frames"] > 0
    assert 20 < result["history"][0]["ap50"] < 80
    assert addresses(tmp_path / "calls") == {("127.0.0.1", port)}
