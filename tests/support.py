"""What the tests share: optional parts of the machine, and a way to run the command line."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
DATA = SHARED / "data"
CORPORA = ["changchun", "karlsruhe", "chicago", "evia", "truck"]
COMMAND = [sys.executable, "-m", "cycletap"]


def needs(present, what):
    """Skip without an optional part, except in the full run of .ci/run, where its absence is a failure."""
    return pytest.mark.skipif(
        not present and not os.environ.get("CYCLETAP_FULL_TESTS"), reason=f"needs {what}"
    )


def needs_program(name):
    return needs(shutil.which(name), name)


def needs_module(name):
    return needs(find_spec(name), name)


needs_shared = needs(DATA.is_dir(), "../shared")


def cycletap(*arguments, check=True, **run_options):
    """Run the command line as a user does. No outcome may be a traceback."""
    result = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **run_options)
    assert "Traceback" not in result.stderr, result.stderr
    assert not check or result.returncode == 0, result.stderr
    return result
