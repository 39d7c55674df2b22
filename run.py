#!/usr/bin/env python3
"""Sets up .venv if need be, then runs `test` or any sightloop command in it: `demo`, say.

Any Python 3 may start this file. The one in .venv is that of .python-version, which uv finds or fetches.
"""

import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / "bin"
PYTHON = (ROOT / ".python-version").read_text().strip()
ONLY_FOR_A_GPU = ["triton", "nvidia-cusolver", "cuda-bindings"]
"""PyTorch asks for these, and loads them only when it has a GPU."""


def run(*command, **options):
    status = subprocess.call([str(word) for word in command], **options)
    if status:
        sys.exit(status)


def find_uv():
    """The user's own, or else a copy in .uv."""
    own = ROOT / ".uv" / "bin" / "uv"
    if not shutil.which("uv") and not own.exists():
        run(sys.executable, "-m", "venv", ROOT / ".uv", stdout=sys.stderr)
        run(own.with_name("python"), "-m", "pip", "install", "--quiet", "uv", stdout=sys.stderr)
    return shutil.which("uv") or own


def has_right_python():
    python = PROGRAMS / "python"
    if not python.exists():
        return False
    return subprocess.check_output([str(python), "--version"], text=True).startswith(f"Python {PYTHON}.")


def has_nvidia_driver():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def install(with_test_tools):
    """Does nothing if .venv has what the project asks for now."""
    record = VENV / ("installed-for-tests.txt" if with_test_tools else "installed.txt")
    left_out = "" if has_nvidia_driver() else "\n".join(ONLY_FOR_A_GPU)
    wanted = (ROOT / "pyproject.toml").read_text() + left_out
    usable = has_right_python()
    if usable and record.exists() and record.read_text() == wanted:
        return

    print(f"Installing sightloop into .venv, with Python {PYTHON}. This takes a few minutes, once.", file=sys.stderr)
    uv = find_uv()
    if not usable:
        run(uv, "venv", "--clear", "--python", PYTHON, VENV, cwd=ROOT)
    with tempfile.NamedTemporaryFile("w") as excludes:
        print(left_out, file=excludes, flush=True)
        project = ".[dev]" if with_test_tools else "."
        # Compiled now, or the first run's workers would each spend their first seconds on it.
        options = "--python", VENV, "--excludes", excludes.name, "--compile-bytecode"
        run(uv, "pip", "install", *options, "--editable", project, cwd=ROOT)
    record.write_text(wanted)
    (VENV / "installed.txt").write_text(wanted)


def test(arguments):
    pytest = ["pytest", "--numprocesses=2", "--dist=loadfile", "--no-loadscope-reorder", *arguments]
    for program, *options in ["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"], pytest:
        run(PROGRAMS / program, *options, cwd=ROOT)


def main():
    testing = sys.argv[1:2] == ["test"]
    install(with_test_tools=testing)
    if testing:
        test(sys.argv[2:])
    else:
        os.execv(PROGRAMS / "sightloop", ["sightloop", *sys.argv[1:]])


if __name__ == "__main__":
    main()
