import pytest

from sightloop.config import DEFAULT_SCOUT, load_settings
from sightloop.core.errors import InputError
from sightloop.models.compute import CPU
from sightloop.models.scout import choose_scout, load_scout
from sightloop.stream.simulated import SimulatedCamera
from tests import tiny
from tests.conftest import HOG


@pytest.mark.parametrize(
    ("line", "base_is_slow", "chosen"),
    [("", True, DEFAULT_SCOUT), ("", False, ""), ("scout: off", True, ""), ("scout: some/model", False, "some/model")],
)
def test_only_a_slow_base_gets_a_scout_unasked(line, base_is_slow, chosen, tmp_path):
    (tmp_path / "site.yaml").write_text(f"effort: 1\n{line}")
    assert choose_scout(load_settings(tmp_path / "site.yaml"), ["person"], base_is_slow) == chosen


@pytest.mark.parametrize(
    ("scout", "message"), [("missing.onnx", "no such file"), (HOG, "the scout has no class 'dog'")]
)
def test_a_scout_on_this_machine_is_checked_at_once(scout, message):
    with pytest.raises(InputError, match=message):
        choose_scout(load_settings(None, scout=str(scout)), ["dog"], True)


def test_the_default_scouts_family_runs(tmp_path):
    folder, *_ = tiny.save_huggingface(tiny.d_fine, tmp_path)
    _, scout = load_scout(str(folder), ["person"], CPU)
    assert len(scout.detect(SimulatedCamera().frame(0)))
