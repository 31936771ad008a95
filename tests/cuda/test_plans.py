"""Which calls cuDNN and cuBLASLt get, and their descriptors. This needs no CUDA."""

import ctypes
import subprocess
from pathlib import Path

import pytest

import phi_kernels as phi

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def plan(checkout, tmp_path_factory):
    library = tmp_path_factory.mktemp("plans") / "probe.so"
    source = Path(__file__).with_name("plans_probe.cc")
    flags = [f"-I{checkout / 'phi_kernels'}", *phi.compile_flags(), "-O0"]
    subprocess.run(["g++", source, *flags, "-o", library], check=True)
    function = ctypes.CDLL(library).plan
    function.restype = ctypes.c_char_p

    def call(kind, *lists):
        text = ";".join(" ".join(str(int(number)) for number in numbers) for numbers in lists)
        return function(kind.encode(), text.encode()).decode()

    return call


def test_convolution_descriptors(plan):
    assert plan("conv", [2, 3, 8, 9], [4, 3, 3, 3], [2, 1], [1, 0], [False]) == (
        "[2, 3, 8, 9][216, 72, 9, 1] [4, 3, 3, 3] [2, 4, 4, 7][112, 28, 7, 1] [1, 0][2, 1]"
    )
    # One spatial axis becomes the width, and channels-last is in the strides alone.
    assert plan("conv", [2, 3, 8], [4, 3, 3], [2], [1], [True]) == (
        "[2, 3, 1, 8][24, 1, 24, 3] [4, 3, 1, 3] [2, 4, 1, 4][16, 1, 16, 4] [0, 1][1, 2]"
    )


def test_uneven_padding_reaches_cudnn_only_if_the_windows_are_the_same(plan):
    def conv(size, before, after):
        return plan("conv", [1, 1, size], [1, 1, 3], [2], [before, after], [False])

    assert conv(8, 1, 0).endswith("[1, 1, 1, 4][4, 4, 4, 1] [0, 1][1, 2]")
    assert conv(8, 0, 1).startswith("native: cuDNN pads both ends alike")
    assert conv(7, 1, 0).startswith("native: cuDNN pads both ends alike")
    assert conv(2, 0, 1).startswith("native: cuDNN pads both ends alike")


def test_sizes_that_cudnn_cannot_count(plan):
    assert plan("softmax", [10**9, 2]) == f"[{10**9}, 2, 1, 1][2, 1, 1, 1]"
    assert "long row" in plan("softmax", [2, 8193])
    assert plan("softmax", [10**9 + 1, 2]).startswith("native: cuDNN takes at most")
    small_input = [1, 1, 2**14, 2**14], [8, 1, 1, 1], [1, 1], [0, 0], [False]
    assert plan("conv", *small_input).startswith("native: cuDNN takes at most")
    assert "empty" in plan("conv", [0, 1, 4], [1, 1, 1], [1], [0], [False])
    assert "padded size" in plan("conv", [1, 1, 4], [1, 1, 1], [2**30], [2**30], [False])


def test_pooling_routes(plan):
    def pool(size, pads, kind="avg", window=3, ceil=False, exclusive=True, adaptive=False):
        flags = ceil, exclusive, adaptive
        return plan(kind, [1, 2, size, size], [window] * 2, [2, 2], pads, flags)

    assert pool(8, [1, 1]) == "[1, 2, 4, 4] [3, 3][1, 1][2, 2]"
    assert pool(7, [0, 0], ceil=True) == "[1, 2, 3, 3] [3, 3][0, 0][2, 2]"
    assert "rounds down" in pool(8, [0, 0], ceil=True)
    assert pool(7, [1, 0, 1, 0], ceil=True) == "[1, 2, 4, 4] [3, 3][1, 1][2, 2]"
    assert "overhang" in pool(7, [1, 0, 1, 0], ceil=True, exclusive=False)
    assert "padding alone" in pool(8, [3, 3])
    assert "unequal size" in pool(8, [0, 0], adaptive=True)
    assert "window of -inf" in pool(8, [1, 1], "max")
    assert "large window" in pool(9, [0, 0], window=9)


@pytest.mark.parametrize(
    ("dims", "strides", "address", "expected"),
    [
        ([3, 64], [64, 1], 512, "64x3N ld 64 batch 0 aligned 256"),
        ([3, 64], [64, 1], 516, "64x3N ld 64 batch 0 aligned 4"),
        ([3, 5], [1, 6], 512, "3x5T ld 6 batch 0 aligned 8"),
        ([1, 5], [1, 1], 512, "5x1N ld 5 batch 0 aligned 4"),
        ([2, 3, 4, 8], [108, 36, 8, 1], 512, "8x4N ld 8 batch 36 aligned 16"),
        ([2, 3, 4, 8], [0, 0, 8, 1], 512, "8x4N ld 8 batch 0 aligned 32"),
        ([2, 3, 4, 8], [32, 0, 8, 1], 512, "copy"),
        ([2, 4, 8], [-32, 8, 1], 512, "copy"),
        ([4, 8], [0, 1], 512, "copy"),
        ([4, 8], [16, 2], 512, "copy"),
        ([4, 8], [2**31, 1], 512, "copy"),
    ],
)
def test_matrix_layouts(plan, dims, strides, address, expected):
    assert plan("operand", dims, strides, [address]) == expected


def test_products_that_cublaslt_does_not_get(plan):
    assert plan("product", [65535, 2**31 - 1, 2], [3]) == "fits"
    assert "empty" in plan("product", [2, 2], [0])
    assert "no side over" in plan("product", [2, 2], [2**31])
    assert "matrices at a time" in plan("product", [256, 256, 2, 2], [2])
