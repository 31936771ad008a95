"""ONNX's operators on integers lose no digit, and no attribute's fraction."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

BIG = 2**53 + 1  # the first integer that float64 lacks


def test_shrink_of_bytes(one_node):
    got = one_node("Shrink", np.uint8([0, 1, 5, 9]), lambd=5.0, bias=2.0)
    assert_array_equal(got, np.uint8([0, 0, 0, 7]), strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.int64])
@pytest.mark.parametrize(("lambd", "bias"), [(1.5, 1.5), (0.5, 0.25), (3.0, 2.0), (300.0, 1.0)])
def test_shrink(one_node, dtype, lambd, bias):
    limits, shift = np.iinfo(dtype), Fraction(bias)
    x = [limits.min, *range(max(limits.min, -5), 6), limits.max]
    want = [int(v + shift if v < -lambd else v - shift if v > lambd else 0) for v in x]
    got = one_node("Shrink", np.array(x, dtype), lambd=lambd, bias=bias)
    assert_array_equal(got, np.array(want, dtype), strict=True)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("shapes", [((2, 3, 5), (5, 4)), ((3000,), (3000, 2)), ((2, 0), (0, 3))])
def test_products_are_exact_and_wrap(one_node, backend, dtype, shapes):
    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    x, y = (rng.integers(limits.min, limits.max, shape, dtype) for shape in shapes)
    assert_array_equal(one_node("MatMul", x, y), x @ y, strict=True)
    assert_array_equal(one_node("Einsum", x, y, equation="...i,ij->...j"), x @ y, strict=True)


@pytest.mark.parametrize(("alpha", "beta"), [(1.0, 1.0), (0.5, -0.75), (3.0, 0.1), (1e-30, 2.0)])
def test_gemm_with_fractions(one_node, alpha, beta):
    a, c = np.array([[BIG], [-BIG - 2], [7]]), np.array([[BIG + 4], [3], [11]])
    first, second = (Fraction(float(np.float32(each))) for each in (alpha, beta))
    want = [[int(first * 3 * int(p) + second * int(q))] for (p,), (q,) in zip(a, c, strict=True)]
    assert one_node("Gemm", a, np.array([[3]]), c, alpha=alpha, beta=beta).tolist() == want


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "want"),
    [
        ("ReduceMean", [[BIG, BIG + 4]], {}, [BIG + 2]),
        ("ReduceLogSumExp", [[BIG, BIG, BIG, -(2**63)]], {}, [BIG + 1]),
        ("ReduceLogSumExp", [[-5, -5]], {}, [int(math.log(2) - 5)]),
        ("ReduceL2", [np.int32([60000, 80000])], {}, [100000]),
        ("ReduceLogSum", [np.int32([2**30] * 4)], {}, [22]),
        ("Pow", [[3, BIG, 17, 2], np.float32([39, 1, 0.5, -1])], {}, [3**39, BIG, 4, 0]),
        ("Pow", [np.float32([-1]), [2**24 + 1]], {}, [-1]),
        ("Pad", [[1], [1, 0], BIG], {}, [BIG, 1]),
        ("Range", [BIG, BIG + 5, 2], {}, [BIG, BIG + 2, BIG + 4]),
        ("Clip", [[0, BIG + 9], BIG, BIG + 2], {}, [BIG, BIG + 2]),
        ("Resize", [[BIG, 1], None, None, [4]], {}, [BIG, BIG, 1, 1]),
        ("QuantizeLinear", [np.int32([7, 5]), np.int32(4)], {}, [2, 1]),
    ],
)
def test_other_operators(one_node, op, inputs, attributes, want):
    arrays = [None if each is None else np.asarray(each) for each in inputs]
    assert one_node(op, *arrays, opset=23, **attributes).tolist() == want
