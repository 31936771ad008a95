"""Tensors past 2^31 elements, and past 2^32 bytes, where our fast kernels still serve.

An input is untouched zeros, which take no memory, with values in a few rows.
Usage: huge.py [NAME...]
"""

import math
import sys
import time

import numpy as np

import phi_kernels as phi

rng = np.random.default_rng(0)


def values(shape, dtype=np.float32):
    return rng.integers(1, 9, shape).astype(dtype)


def conv(algorithm, *filter_shape, **attributes):
    w = phi.constant(values(filter_shape) / 64)
    return lambda x: phi.conv2d(x, w, data_format="NHWC", conv_algorithm=algorithm, **attributes)


def pool(kind):
    return lambda x: phi.pool2d(x, 4, pooling_type=kind, data_format="NHWC")


ROW, IMAGE, MATRIX, CHANNELS = (1024,), (32, 32, 16), values((1024, 2)), values(16)
# Each works on the rows one by one: the function, a row's shape, the dtype, and log2 of the size.
BY_ROWS = {
    "relu": (phi.relu, ROW, np.float32, 30),
    "add": (lambda x: phi.add(x, MATRIX[:, 0].copy()), ROW, np.float32, 30),
    "softmax": (phi.softmax, ROW, np.float32, 30),
    "layer_norm": (phi.layer_norm, ROW, np.float32, 30),
    "sum": (lambda x: phi.sum(x, axis=1), ROW, np.float32, 30),
    "matmul": (lambda x: phi.matmul(x, phi.constant(MATRIX)), ROW, np.float32, 30),
    "transpose": (lambda x: phi.transpose(x, [0, 3, 1, 2]), IMAGE, np.float32, 30),
    "max pool": (pool("max"), IMAGE, np.float32, 30),
    "avg pool": (pool("avg"), IMAGE, np.float32, 30),
    "winograd": (conv("winograd4", 16, 16, 3, 3, paddings=1), IMAGE, np.float32, 30),
    "direct": (conv("direct", 16, 16, 1, 1), IMAGE, np.float32, 30),
    "depthwise": (conv("direct", 16, 1, 3, 3, groups=16, paddings=1), IMAGE, np.float32, 30),
    "onednn conv": (conv("onednn", 16, 16, 1, 1), IMAGE, np.float32, 30),
    "2^31 add": (lambda x: phi.add(x, x), ROW, np.int8, 31),
    "2^31 cast": (lambda x: phi.cast(x, "bool"), ROW, np.uint8, 31),
    "2^31 flip": (lambda x: phi.flip(x, 1), ROW, np.uint8, 31),
    "2^31 concat": (lambda x: phi.concat([x, x[:, :3]], 1), ROW, np.uint8, 31),
    "2^31 matmul": (lambda x: phi.matmul(x, MATRIX[:, :1]), ROW, np.float32, 31),
    "2^31 softmax": (phi.softmax, ROW, np.float32, 31),
    "2^31 conv": (
        lambda x: phi.conv2d(x, CHANNELS.reshape(1, 16, 1, 1), strides=4),
        (16, 32, 32),
        np.float32,
        31,
    ),
    "2^31 pool": (lambda x: phi.pool2d(x, 2, strides=8), (16, 32, 32), np.float32, 31),
}


def check_rows(function, row_shape, dtype, power):
    count = 2**power // math.prod(row_shape) + 3
    marked = [0, count // 2 - 2, count // 2, count - 4, count - 3, count - 1]
    x = np.zeros((count, *row_shape), dtype)
    x[marked] = values((len(marked), *row_shape), dtype)
    rows = [*marked, 1, count - 2]
    with phi.backend("cpu"), phi.profile() as reference:
        expected = function(x[rows]).numpy()
    # From 2^31 elements on, `cpu` serves, and it works on float64 copies.
    row_bytes = reference.peak_bytes / len(rows) if power >= 31 else 2 * expected[0].nbytes
    if count * row_bytes > 0.7 * available_bytes():
        return f"skipped, as it needs {count * row_bytes / 2**30:.0f} GiB"
    np.testing.assert_allclose(function(x).numpy()[rows], expected, rtol=1e-4, atol=1e-3)
    return "right"


def check_one_long_axis():
    far = 2**31 + 5
    x = np.zeros(far + 3, np.float32)
    x[[3, far]] = 1, 2
    assert phi.argmax(x).item() == far
    assert phi.gather(x, np.array([far, 3, 4])).tolist() == [2, 1, 0]
    assert phi.slice(x, [0], [far], [far + 2]).tolist() == [2, 0]
    return "right"


def available_bytes():
    with open("/proc/meminfo") as lines:
        return next(int(line.split()[1]) << 10 for line in lines if "MemAvailable" in line)


for name in sys.argv[1:] or [*BY_ROWS, "2^31 on one axis"]:
    start = time.perf_counter()
    verdict = check_rows(*BY_ROWS[name]) if name in BY_ROWS else check_one_long_axis()
    print(f"{name}: {verdict}, {time.perf_counter() - start:.1f} s", flush=True)
