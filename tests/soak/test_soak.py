"""The scripts beside this file, at full size. tests/runtime/test_load.py runs them briefly."""

import subprocess
import sys
from pathlib import Path

import pytest

LONGEST_SECONDS = 600


@pytest.mark.parametrize(
    "words",
    [
        "calls.py 1000000",
        "short_threads.py 1000",
        "shapes.py 20000",
        "starved.py 30",
        "huge.py",
        "saves.py 12",
    ],
)
def test_at_full_size(words):
    script, *arguments = words.split()
    command = [sys.executable, Path(__file__).with_name(script), *arguments]
    assert subprocess.run(command, timeout=LONGEST_SECONDS).returncode == 0
