"""Real calls with Paddle's results, from a data set that lies beside the checkout."""

import ast
import subprocess
import sys

import pytest


# On cpu, the large calls take many minutes under the sanitizers.
@pytest.mark.parametrize("name", ["onednn", pytest.param("cpu", marks=pytest.mark.unsanitized)])
def test_recorded_calls_agree(checkout, name):
    cases = checkout.parent / "shared/cases"
    if not cases.is_dir():
        pytest.skip("../shared/cases is not there")
    command = [sys.executable, cases / "replay.py", cases / "calls.jsonl", "--backend", name]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    fell_back = done.stdout.rpartition("fell back: ")[2].strip()
    assert fell_back == "none" or set(ast.literal_eval(fell_back)) <= {"pool2d", "pool3d"}
