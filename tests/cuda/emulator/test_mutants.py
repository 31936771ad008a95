"""A kernel that has lost a barrier or a bounds check has to fail its tests."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

KERNELS = Path(__file__).parents[3] / "phi_kernels/cuda/kernels"
# Each is a file, the check, and what is left of it.
BOUNDS_CHECKS = [
    ("copy", "top + i >= args.rows ||", ""),
    ("copy", "left + i >= args.columns ||", ""),
    ("depthwise", "at < args.input.size[axis] ? at : -1", "at"),
    ("gemm", "if (row >= args.rows) continue;", ""),
    ("gemm", "if (at >= args.gather.size[axis]) return 0;", ""),
    ("pool", "Min(Max(last, begin), size)", "Max(last, begin)"),
    ("reduce", "slot < kept;", "true;"),
    ("softmax", "if (column < static_cast<int>(plan.args.length))", ""),
]


def mutants():
    """Every barrier, and the checks above. Each is named after its file and line."""
    barriers = [(path.stem, "__syncthreads();", "") for path in sorted(KERNELS.glob("*.cu"))]
    for stem, old, new in barriers + BOUNDS_CHECKS:
        source = (KERNELS / f"{stem}.cu").read_text()
        assert old in source or "sync" in old, f"{stem}.cu no longer has `{old}`"
        for found in re.finditer(re.escape(old), source):
            before, after = source[: found.start()], source[found.end() :]
            yield f"{stem}-{len(before.splitlines())}", before + new + after


MUTANTS = dict(mutants())


@pytest.fixture(scope="module")
def outcomes(checkout, emulated, tmp_path_factory):
    folders = {name: tmp_path_factory.mktemp(name) for name in MUTANTS}

    def build_and_test(name):
        stem = name.partition("-")[0]
        (folders[name] / f"{stem}.cu").write_text(MUTANTS[name])
        library = folders[name] / f"{stem}.mutant.so"
        make = ["make", "-f", Path(__file__).with_name("Makefile"), f"OUT={emulated}", library]
        make += [f"PYTHON={sys.executable}"]
        subprocess.run(make, cwd=checkout, env={**os.environ, "LD_PRELOAD": ""}, check=True)
        tests = ["tests/cuda/device/test_kernels.py", "-k", f"test_{stem}_"]
        return subprocess.run(
            [sys.executable, "-m", "pytest", "-xq", "--capture=sys", "--tb=line", *tests],
            cwd=checkout,
            env={**os.environ, "PHI_TEST_CUDA_MUTANT": str(library)},
            capture_output=True,
            text=True,
        )

    with ThreadPoolExecutor(min(os.cpu_count(), 4)) as pool:
        return dict(zip(MUTANTS, pool.map(build_and_test, MUTANTS), strict=True))


@pytest.mark.parametrize("name", MUTANTS)
def test_a_mutant_is_caught(outcomes, name):
    done = outcomes[name]
    gave_wrong_values = (
        re.search(r"^FAILED .*::test_", done.stdout, re.M) and "assert" in done.stdout.lower()
    )
    assert gave_wrong_values or "ERROR: AddressSanitizer" in done.stderr, done.stdout + done.stderr
