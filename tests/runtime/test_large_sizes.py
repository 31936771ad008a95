"""Sizes and offsets past 32 and 64 bits, without the memory. tests/soak/huge.py has the memory."""

import mmap
import re
from pathlib import Path

import numpy as np
import pytest

import phi_kernels as phi

pytestmark = pytest.mark.usefixtures("backend")
X = np.ones((2, 2), np.float32)


def wide(*shape):
    return np.broadcast_to(np.float32(1), shape)


IMPOSSIBLE = {
    "full": lambda: phi.full([2**32, 2**32], 0),
    "full, in bytes": lambda: phi.full([2**61], 0, "float64"),
    "arange": lambda: phi.arange(0, 2**62),
    "tile": lambda: phi.tile(X, [2**63 - 1, 2**63 - 1]),
    "tile, to 2^64": lambda: phi.tile(np.ones(4, np.float32), [2**62]),
    "expand": lambda: phi.expand(X, [2**31, 2**31, 2, 2]),
    "pad": lambda: phi.pad(X, [2**31 - 1] * 4),
    "concat": lambda: phi.concat([wide(2**56)] * 256),
    "add": lambda: phi.add(wide(2**32, 1), wide(2**32)),
    "matmul": lambda: phi.matmul(wide(2**32, 1), wide(1, 2**32)),
    "matmul of nothing": lambda: phi.matmul(wide(2**32, 0), wide(0, 2**32)),
    "a copy of an input": lambda: phi.cumsum(wide(2**50)),
    "constant": lambda: phi.constant(wide(2**50)),
    "adaptive pool": lambda: phi.pool2d(wide(4, 4, 2, 2), 2**30, adaptive=True),
    "conv2d_transpose": lambda: phi.conv2d_transpose(wide(1, 1, 5, 5), wide(1, 1, 1, 1), 2**30),
    "a gradient": lambda: phi.grad(lambda x: phi.sum(x * wide(2**50, 1, 1)))(X),
    "a program": lambda: phi.capture(phi.exp, X, dynamic={"x": [0]}).run({"x": wide(2**50, 2)}),
}


@pytest.mark.parametrize("call", IMPOSSIBLE)
def test_an_impossible_size_is_refused_and_never_wraps_round(call):
    with pytest.raises((phi.OutOfMemoryError, phi.ArgumentValueError)):
        IMPOSSIBLE[call]()
    assert phi.matmul(X, X).tolist() == [[2, 2], [2, 2]]


def machine_bytes():
    sizes = re.findall(r"(?:Mem|Swap)Total: +(\d+)", Path("/proc/meminfo").read_text())
    return sum(map(int, sizes)) << 10


def test_more_than_the_machine_has_is_a_memory_error():
    with pytest.raises(MemoryError, match="full: cannot allocate"):
        phi.full([2, machine_bytes()], 0, "uint8")


@pytest.mark.unsanitized
def test_blocks_that_each_fit_the_machine_but_not_together(run_python):
    """A Python kernel's output is allocated before it runs, and this one never touches it."""
    script = """
        import sys
        x, depth = np.broadcast_to(np.float32(1), (int(sys.argv[1]),)), 0

        @phi.register_kernel("relu")
        def calls_itself(x):
            global depth
            depth += 1
            assert depth < 3
            return phi.relu(x)

        try:
            phi.relu(x)
        except phi.Error as error:
            print(depth < 2, "cannot allocate" in str(error))
        """
    assert run_python(script, int(0.6 * machine_bytes()) // 4).split() == ["True", "True"]


@pytest.mark.parametrize("axis", range(4))
@pytest.mark.parametrize("step", [1, -1])
def test_a_stride_of_more_than_32_bits(normal, axis, step):
    shape = [3, 16, 5, 6]
    shape[axis] = 2
    dense = normal(*shape)
    strides = [*dense.strides]
    strides[axis] = 4 * 2**32 + 64
    no_reserve = 0x4000
    try:
        pages = mmap.mmap(-1, strides[axis] + dense.nbytes, mmap.MAP_PRIVATE | no_reserve)
    except OSError:
        pytest.skip("this system gives no 16 GiB of addresses")
    x = np.ndarray(shape, np.float32, pages, strides=strides)
    x = np.flip(x, axis) if step < 0 else x
    x[...] = dense
    w = normal(16, shape[1], 3, 3)
    for function in [
        phi.relu,
        phi.softmax,
        phi.constant,
        lambda x: phi.add(x, x),
        lambda x: phi.sum(x, axis=[axis]),
        lambda x: phi.matmul(x, x, transpose_y=True),
        lambda x: phi.attention(x, x, x),
        lambda x: phi.conv2d(x, w, paddings=1),
        lambda x: phi.conv2d(dense, x),
        lambda x: phi.pool2d(x, 2),
        lambda x: phi.transpose(x, [3, 2, 1, 0]),
        lambda x: phi.concat([x, x], 1),
        lambda x: phi.cast(x, "float64"),
    ]:
        np.testing.assert_allclose(function(x), function(dense), rtol=1e-4, atol=1e-4)
