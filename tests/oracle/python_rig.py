"""Shared by the tests of the Python package, which run it from python/ on the library in build/."""

import os
import subprocess
import sys
from pathlib import Path

from server_rig import PATIENCE

ROOT = Path(__file__).parents[2]


def start_python(program, *arguments, path=ROOT / "python", env=None):
    command = [sys.executable, "-X", "faulthandler", "-c", program, *map(str, arguments)]
    variables = os.environ | {"PYTHONPATH": str(path)} | (env or {})
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=variables)


def output_of(process):
    """Of a program that must end well, with no exception lost in a thread or a finalizer."""
    try:
        output, errors = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    assert (process.returncode, "Traceback" in errors) == (0, False), errors
    return output
