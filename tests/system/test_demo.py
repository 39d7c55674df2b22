import json

from tests.system.processes import sightloop


def test_the_demo_says_that_it_is_simulated_and_gives_the_base_something_to_learn(real_base, tmp_path):
    done = sightloop("demo", "--run", tmp_path / "run", "--duration", 12, "--json")
    result = json.loads(done.stdout)
    assert "simulated" in done.stderr
    assert result["cameras"][0]["name"] == "simulated-0"
    assert result["frames"] > 0
    assert 20 < result["history"][0]["ap50"] < 80
