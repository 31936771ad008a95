"""The fuzz targets still work, and a fault in the product would be reported."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

# Python runs it at the start of each process.
PLANTED = """
import sys
if sys.orig_argv[1:2] == ["-m"]:
    import os, phi_kernels
    phi_kernels.load = lambda path: {fault}
"""


def fuzz(work, *args, **environment):
    command = [sys.executable, Path(__file__).with_name("fuzz.py"), "--work", work, *args]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


@pytest.mark.parametrize("target", ["specs", "paddle_weights", "programs"])
def test_fixed_mutations_are_accepted_or_refused(tmp_path, target):
    status, report = fuzz(tmp_path, target, "--blind", "200")
    assert (status, report["findings"]) == (0, [])
    assert report["accepted"] > 2 and report["refused"] > 2


@pytest.mark.parametrize(
    ("fault", "kind"),
    [("{}[path]", "KeyError"), ("bytes(1 << 27)", "MemoryError"), ("os._exit(3)", "death")],
)
def test_a_planted_fault_is_found(tmp_path, fault, kind):
    (tmp_path / "sitecustomize.py").write_text(PLANTED.format(fault=fault))
    status, report = fuzz(tmp_path, "paddle_weights", "--blind", "1", PYTHONPATH=str(tmp_path))
    assert status == 1 and kind in report["findings"][0]
