"""bfloat16 and float16 on the host, from arrays and through onednn_data_type."""

import warnings

import ml_dtypes
import numpy as np
import pytest

import phi_kernels as phi
from phi_kernels.conformance import make_case
from phi_kernels.registry import schema

BFLOAT16 = ml_dtypes.bfloat16
halves = pytest.mark.parametrize("half", [BFLOAT16, np.float16])


def assert_same(got, want):
    got, want = np.asarray(got), np.asarray(want)
    assert got.dtype == want.dtype
    np.testing.assert_array_equal(got.astype(np.float64), want.astype(np.float64))


def whole(*shape, dtype=np.float32):
    """Every order of summing products of these gives the same float32."""
    return np.random.default_rng(shape).integers(-40, 40, shape).astype(dtype)


@halves
def test_a_convolution_of_ones(backend, half):
    """Paddle 27588: it must run on a CPU without bfloat16 instructions."""
    with phi.backend(backend, fallback=False):
        result = phi.conv2d(np.ones((1, 3, 8, 8), half), np.ones((4, 3, 3, 3), half))
    assert_same(result, np.full((1, 4, 6, 6), 27, half))


@halves
def test_sums_are_in_float32_and_rounded_once(backend, half):
    x, w, bias = whole(2, 9, 6, 5), whole(7, 9, 3, 3), whole(7) + np.float32(1 / 64)
    fused = dict(Bias=bias, ResidualData=whole(2, 7, 4, 3), fuse_activation="relu")
    exact = np.asarray(phi.conv2d(x, w, **fused))
    fused["ResidualData"] = fused["ResidualData"].astype(half)
    x, w = x.astype(half), w.astype(half)
    assert_same(phi.conv2d(x, w, **fused), exact.astype(half))
    assert_same(phi.conv2d(x, w, force_fp32_output=True, **fused), exact)
    ones = np.ones(5000, half)
    assert phi.matmul(ones, ones, force_fp32_output=True).item() == 5000


@halves
@pytest.mark.parametrize("chunk", [1 << 16, 4], ids=["vector loop", "scalar tail"])
def test_conversions_agree_with_numpy_on_every_value(half, chunk):
    values = np.arange(1 << 16, dtype=np.uint16).view(half)
    values = values if chunk > 4 else values[::61][:1072]
    # 1.5 times an odd mantissa is a tie; 1/3 is not. Both reach subnormals, and 1.5 overflows.
    for factor in map(half, (1, 1.5, 1 / 3)):
        with phi.backend("cpu"), np.errstate(all="ignore"):
            got = [phi.multiply(part, np.array(factor)) for part in values.reshape(-1, chunk)]
            want = (values.astype(np.float32) * np.float32(factor)).astype(half)
            assert_same(np.concatenate(got), want)


@halves
def test_a_max_of_nothing_is_the_lowest_finite_value(backend, half):
    x = np.full((1, 3, 5, 5), -np.inf, half)
    result = np.asarray(phi.pool2d(x, 2, 2, paddings=1, ceil_mode=True)).astype(np.float32)
    assert (result[..., :3, :3] == -np.inf).all()
    assert (result[..., 3] == np.float32(ml_dtypes.finfo(half).min)).all()


@halves
@pytest.mark.parametrize("count", [3, 40])
def test_the_largest_float32_rounds_to_infinity_like_its_neighbours(backend, half, count):
    largest = float(np.finfo(np.float32).max)
    scaled = phi.scale(np.resize([1, -1], count).astype(half), largest)
    assert_same(scaled, np.resize([np.inf, -np.inf], count).astype(half))


@halves
def test_gradients_and_strided_inputs(backend, half):
    x, y, dz = whole(5, 12)[:, ::2], whole(4, 6).T, whole(5, 4)[::-1]
    got = phi.matmul_grad(whole(5, 12, dtype=half)[:, ::2], y.astype(half), dz.astype(half))
    for gradient, want in zip(got, phi.matmul_grad(x, y, dz), strict=True):
        assert_same(gradient, np.asarray(want).astype(half))


def test_an_operators_own_kernel_is_not_wrapped():
    x = np.arange(6).astype(BFLOAT16)
    assert np.shares_memory(np.asarray(phi.reshape(x, [2, 3])), x)


def test_explain_says_how(normal):
    x, w = normal(1, 16, 8, 8), normal(16, 16, 3, 3)
    widened = phi.explain(phi.conv2d, x.astype(np.float16), w.astype(np.float16))
    assert widened.backend == "onednn" and widened.kernel.name.endswith("+widened")
    assert "widened from float16 and computed in float32" in widened.notes[0]
    rounded = str(phi.explain(phi.conv2d, x, w, onednn_data_type="bfloat16"))
    assert "float32 inputs rounded to bfloat16" in rounded
    native = "avx512_core_bf16" in rounded or "avx512_core_amx" in rounded
    assert native or "widened from bfloat16" in rounded


def test_explain_says_that_the_cpu_lacks_the_instructions(run_python):
    script = """
        import ml_dtypes
        x = np.ones((3, 3), ml_dtypes.bfloat16)
        print(phi.explain(phi.matmul, x, x))
    """
    report = run_python(script, ONEDNN_MAX_CPU_ISA="AVX2")
    assert "has no bfloat16 instructions" in report and "widened from bfloat16" in report


def test_onednn_data_type_rounds_float32_inputs(backend):
    x, y = whole(3, 8) + np.float32(64.3), whole(8, 5)
    exact = x.astype(BFLOAT16).astype(np.float32) @ y
    assert (exact != x @ y).all()
    with phi.extra_attrs(onednn_data_type="bfloat16"):
        assert_same(phi.matmul(x, y), exact.astype(BFLOAT16))
        assert_same(phi.matmul(x.astype(BFLOAT16), y, force_fp32_output=True), exact)
        # add has no force_fp32_output, so it keeps the dtype.
        rounded = x.astype(BFLOAT16)
        assert_same(phi.add(x, x[:1]), (rounded + rounded[:1]).astype(np.float32))
        assert_same(phi.add(rounded, rounded[:1]), rounded + rounded[:1])


@pytest.mark.parametrize(
    ("dtype", "wanted"), [("float64", "bfloat16"), ("float16", "bfloat16"), (BFLOAT16, "int8")]
)
def test_onednn_data_type_is_never_ignored(backend, dtype, wanted):
    x = np.ones((2, 2), dtype)
    with pytest.raises(phi.UnsupportedError, match=f"implement onednn_data_type='{wanted}'"):
        phi.matmul(x, x, onednn_data_type=wanted)
    with pytest.raises(phi.UnsupportedError, match="implement onednn_data_type='int8'"):
        phi.softmax(x.astype(np.float32), onednn_data_type="int8")


TAKE_DATA_TYPE = [op for op in phi.operators() if "onednn_data_type" in schema(op).extras]


@pytest.mark.parametrize("op", TAKE_DATA_TYPE)
def test_onednn_data_type_gives_what_bfloat16_arrays_give(backend, op):
    def mapped(value, dtype):
        if isinstance(value, list):
            return [mapped(member, dtype) for member in value]
        is_float32 = isinstance(value, np.ndarray) and value.dtype == np.float32
        return value.astype(dtype) if is_float32 else value

    def first_result(arguments, **extras):
        result = getattr(phi, op)(**arguments, **extras)
        result = result[0] if isinstance(result, tuple | list) else result
        return np.asarray(result).astype(np.float32)

    with warnings.catch_warnings(action="ignore"):
        for number in range(3):
            call = make_case(op, 0, number, extras=False).arguments
            rounded = {name: mapped(value, BFLOAT16) for name, value in call.items()}
            assert_same(first_result(call, onednn_data_type="bfloat16"), first_result(rounded))


def test_a_kernel_that_is_added_later_is_widened_too(run_python):
    script = """
        @phi.register_kernel("relu", name="mine")
        def relu(x):
            assert x.dtype == np.float32
            return x + 1 / 4096
        result = np.asarray(phi.relu(np.float16([0, 1])))
        print(result.dtype, result.tolist())
    """
    assert run_python(script).strip() == f"float16 {[1 / 4096, 1.0]}"


def test_a_constant_keeps_its_widened_form_and_an_array_does_not(backend):
    x, w = np.ones((1, 8, 5, 5), np.float16), np.ones((8, 8, 3, 3), np.float16)
    constant = phi.constant(w)
    assert np.max(phi.conv2d(x, w)) == np.max(phi.conv2d(x, constant)) == 72
    w *= 2
    assert (np.max(phi.conv2d(x, w)), np.max(phi.conv2d(x, constant))) == (144, 72)
    assert "packed" not in str(phi.explain(phi.conv2d, x, constant).transforms)


def test_other_mixed_dtypes_are_refused():
    x = np.ones((2, 2), BFLOAT16)
    with pytest.raises(TypeError, match="y is float32 but x is bfloat16"):
        phi.matmul(x, x.astype(np.float32))
    with pytest.raises(TypeError, match="out_grad is float32 but x is bfloat16"):
        phi.matmul_grad(x, x, x.astype(np.float32))
