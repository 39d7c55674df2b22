"""The Python API, by the very examples of its page."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sightloop
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import by_difference
from tests.conftest import HOG


def test_the_examples_run_as_one_plain_script(taught, clips, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs" / "python.md").read_text(), re.S)
    (tmp_path / "examples.py").write_text("\n".join(examples))
    shutil.copytree(taught, tmp_path / "runs" / "gate")
    shutil.copy(clips / "heldout.mp4", tmp_path / "gate.mp4")
    done = subprocess.run([sys.executable, "examples.py"], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert len(examples) == 4
    assert re.search(r"^person 0\.\d+ \(", done.stdout, re.M)
    assert re.search(r"^\d+% read; (labelling|training).*next model in about", done.stdout, re.M)
    assert re.search(r"^started person \d+", done.stdout, re.M)


def test_a_detector_of_ones_own_teaches_a_specialist(clips, tmp_path):
    own, heldout = by_difference(SimulatedCamera()), (clips / "heldout.mp4", clips / "heldout.json")
    status = sightloop.replay(clips / "adapt.mp4", tmp_path / "run", base=own, heldout=heldout, effort=0.15)
    assert status.history[0].ap50 > 30
    assert status.serving.version > 0
    assert sightloop.load(tmp_path / "run", base=own).detect(SimulatedCamera().frame(7000).image)
    with pytest.raises(sightloop.InputError, match="detector of your own"):
        sightloop.load(tmp_path / "run")


def test_an_error_in_ones_own_detector_comes_back_as_itself(clips, tmp_path):
    with pytest.raises(ZeroDivisionError):
        sightloop.replay(clips / "adapt.mp4", tmp_path / "run", base=lambda image: 1 / 0)


def test_mistakes_are_named(taught, clips, tmp_path):
    with pytest.raises(sightloop.InputError, match="RGB bytes"):
        sightloop.load(taught).detect(np.zeros((9, 9)))
    with pytest.raises(sightloop.InputError, match="nearest is 'effort'"):
        sightloop.replay(clips / "adapt.mp4", tmp_path / "run", base=str(HOG), efort=1)
    with pytest.raises(sightloop.InputError, match="no such file"):
        next(sightloop.watch("nowhere.mp4", tmp_path / "run"))
