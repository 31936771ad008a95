"""The emulator itself, and the division that every kernel's indexing rests on."""

import ctypes
import random
import subprocess
import sys

import pytest


@pytest.fixture(scope="module")
def probes(emulated):
    return ctypes.CDLL(emulated / "libprobes.so")


def test_shuffles_shared_memory_and_atomics(probes):
    assert probes.count_threads(5) == sum(range(5 * 256))


@pytest.mark.parametrize(("threads", "part"), [(7, "a warp"), (64, "a block")])
def test_a_barrier_that_some_threads_skip_is_reported(emulated, probes, threads, part):
    assert probes.wait_below(256) == 0
    script = f"import ctypes; ctypes.CDLL({str(emulated / 'libprobes.so')!r}).wait_below({threads})"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode != 0 and f"part of {part} skips" in done.stderr


def test_division_on_both_sides_of_32_bits(probes):
    probes.quotient.restype, probes.quotient.argtypes = ctypes.c_int64, [ctypes.c_int64] * 2
    rng = random.Random(0)
    edges = [2**bits + step for bits in range(1, 57) for step in (-1, 0, 1)]
    for divisor in edges + [rng.randrange(1, 2**bits) for bits in range(1, 40)] * 2:
        last = (2**31 - 1) // divisor * divisor
        for n in (0, divisor - 1, divisor, last, max(last - 1, 0), rng.randrange(2**31), *edges):
            assert probes.quotient(n, divisor) == n // divisor
