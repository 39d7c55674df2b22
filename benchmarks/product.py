"""Calling sightloop as a user does, and scoring its output with the scenes' own scorer."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SCENES = {
    "courtyard-thermal": ("person", 3),
    "highway": ("vehicle", 2),
    "mall": ("person", 5),
    "campus-night": ("person", 3),
    "campus-day": ("person", 3),
    "street": ("person", 4),
}
"""Each scene's class, and the spacing of its labelled frames."""


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    default = os.environ.get("SIGHTLOOP_SHARED", "../shared")
    arguments.add_argument("--shared", type=Path, default=Path(default), help="holds scenes/ and tools/score.py")
    return arguments


def _json_of(*command):
    return json.loads(subprocess.run([sys.executable, *map(str, command)], check=True, stdout=subprocess.PIPE).stdout)


def sightloop(*arguments):
    return _json_of("-m", "sightloop", *arguments, "--json")


def score(shared, scene, *options):
    """`detect` on the scene's held-out clip: its AP, and which models served."""
    folder, (name, every) = shared / "scenes" / scene, SCENES[scene]
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "found.json")
        options = (*options, "--classes", name, "--every", every, "--output", output)
        served = sightloop("detect", folder / "heldout.mp4", *options)["served"]
        return {**_json_of(shared / "tools" / "score.py", folder, output), "served": served}
