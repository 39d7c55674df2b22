#!/usr/bin/env python3
"""Sets up .venv if need be, then runs `test` or any sightloop command in it: `demo`, say."""

import os
import subprocess
import sys
from pathlib import Path

root = Path(__file__).resolve().parent
programs, installed = root / ".venv" / "bin", root / ".venv" / "installed.toml"
project = (root / "pyproject.toml").read_text()


def run(*command, **options):
    if status := subprocess.call(command, **options):
        sys.exit(status)


if not installed.exists() or installed.read_text() != project:
    print("Installing sightloop into .venv. This takes a few minutes, once.", file=sys.stderr)
    run(sys.executable, "-m", "venv", root / ".venv")
    run(programs / "python", "-m", "pip", "install", "--quiet", "--editable", f"{root}[dev]", stdout=sys.stderr)
    installed.write_text(project)

if sys.argv[1:2] != ["test"]:
    os.execv(programs / "sightloop", ["sightloop", *sys.argv[1:]])
tests = ["pytest", "--numprocesses=2", "--dist=loadfile", "--no-loadscope-reorder", *sys.argv[2:]]
for check in ["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"], tests:
    run(programs / check[0], *check[1:], cwd=root)
