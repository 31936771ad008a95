"""int8 convolution, matmul and pooling are exact, whatever the CPU."""

import numpy as np
import pytest

import phi_kernels as phi

RAW = {"force_fp32_output": True}


@pytest.fixture
def own_kernels(backend):
    with phi.backend(backend, fallback=False):
        yield


def random(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max + 1, shape).astype(dtype)


def test_pairs_of_products_do_not_saturate(own_kernels):
    """oneDNN 1354"""
    x, w = np.full((1, 4, 1, 1), 255, np.uint8), np.full((4, 4, 1, 1), 127, np.int8)
    assert np.asarray(phi.conv2d(x, w, **RAW)).ravel().tolist() == [129540] * 4


def test_odd_weights_are_not_halved(own_kernels):
    """oneDNN 5080"""
    x, w = np.ones((1, 8, 8, 16), np.int8), np.ones((16, 16, 3, 3), np.int8)
    result = np.asarray(phi.conv2d(x, w, paddings=1, data_format="NHWC", **RAW))
    taps = [2, 3, 3, 3, 3, 3, 3, 2]
    assert (result[0] == 16 * np.outer(taps, taps)[..., None]).all()


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("depth", [1023, 4609, 65793])
def test_sums_beyond_float32s_integers(own_kernels, dtype, depth):
    """Only an exact sum leaves so small a rest when the bias takes most of it away."""
    x = (random(np.uint8, 1, depth, 1, 1) % 2 + (np.iinfo(dtype).max - 1)).astype(dtype)
    w = (random(np.uint8, 8, depth, 1, 1) % 2 + 126).astype(np.int8)
    sums = w.reshape(8, -1).astype(np.int64) @ x.ravel()
    bias = -(sums - sums % 128).astype(np.float32)
    assert np.asarray(phi.conv2d(x, w, Bias=bias)).ravel().tolist() == list(sums % 128)


def test_a_sum_beyond_int32_falls_back():
    x, y = np.full(70_000, 255, np.uint8), np.full(70_000, -128, np.int8)
    assert phi.matmul(x, y, **RAW).item() == np.float32(-128 * 255 * 70_000)
    assert "could overflow" in str(phi.explain(phi.matmul, x, y))


@pytest.mark.parametrize("isa", ["SSE41", "AVX2", "AVX512_CORE", "ALL"])
def test_every_instruction_set_agrees_with_integer_arithmetic(run_python, isa):
    script = """
        rng = np.random.default_rng(0)
        def random(dtype, *shape):
            return rng.integers(0, 256, shape).astype(np.uint8).view(dtype)
        for dtype in (np.int8, np.uint8):
            for channels, groups, side in ((3, 1, 3), (64, 1, 3), (64, 1, 1), (32, 32, 3)):
                x = random(dtype, 2, channels, 14, 13)
                w = random(np.int8, 32, channels // groups, side, side)
                attributes = dict(paddings=side // 2, groups=groups)
                want = phi.conv2d(x.astype(float), w.astype(float), **attributes)
                with phi.backend("onednn", fallback=False):
                    got = phi.conv2d(x, w, force_fp32_output=True, **attributes)
                assert np.array_equal(got, want), (dtype, channels, groups, side)
            for rows in (1, 37):
                x, y = random(dtype, rows, 301), random(np.int8, 301, 65)
                for weights in (y, phi.constant(y)):
                    with phi.backend("onednn", fallback=False):
                        got = phi.matmul(x, weights, force_fp32_output=True)
                    assert np.array_equal(got, x.astype(int) @ y), (dtype, rows)
    """
    run_python(script, ONEDNN_MAX_CPU_ISA=isa)


def test_the_scales(own_kernels):
    x = np.uint8([20, 40]).reshape(1, 2, 1, 1)  # 2 and 4
    w = np.float32([[1, 0.5], [-0.25, 0], [30, 30]]).reshape(3, 2, 1, 1)
    residual = np.int8([5, -10, 0]).reshape(1, 3, 1, 1)  # 1, -2 and 0
    extras = dict(Scale_in=10, Scale_weights=[100, 400, 4], Scale_in_eltwise=5, Scale_out=3)

    def conv(**more):
        result = np.asarray(phi.conv2d(x, w, Bias=[0.5, 1, 0], ResidualData=residual, **more))
        return str(result.dtype), result.ravel().tolist()

    with phi.extra_attrs(**extras):
        assert conv(**RAW) == ("float32", [5.5, -1.5, 180])
        assert conv() == ("int8", [16, -4, 127])
        assert conv(fuse_activation="relu") == ("uint8", [16, 0, 255])
        assert conv(fuse_activation="relu6") == ("uint8", [16, 0, 18])
        assert conv(fuse_activation="leaky_relu", fuse_alpha=0.5) == ("int8", [16, -2, 127])


def test_a_constant_is_quantized_once_for_each_set_of_scales(own_kernels):
    x, y = np.int8([[100]]), phi.constant(np.float32([[0.3, 0.3]]))
    for _ in range(2):
        for scales, want in (([10, 2], [30, 50]), ([2, 10], [50, 30]), ([1], [0, 0])):
            assert np.asarray(phi.matmul(x, y, Scale_weights=scales)).tolist() == [want]


def test_an_average_is_rounded_half_to_even(own_kernels):
    x = np.int8([1, 2, 2, 3, -1, -2, 127, 127, -128, -128]).reshape(1, 1, 1, 10)
    result = np.asarray(phi.pool2d(x, [1, 2], pooling_type="avg"))
    assert (result.dtype, result.ravel().tolist()) == (np.int8, [2, 2, -2, 127, -128])


def test_explain_names_the_instructions(run_python):
    script = "print(phi.explain(phi.matmul, np.ones((4, 4), np.uint8), np.ones((4, 4), np.int8)))"
    report = run_python(script, ONEDNN_MAX_CPU_ISA="SSE41")
    assert "our exact integer product, in baseline without VNNI" in report


X, W = np.ones((1, 2, 3, 3), np.int8), np.ones((3, 2, 1, 1), np.int8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: phi.conv2d(X, W, Scale_in=0), "Scale_in is 0"),
        (lambda: phi.conv2d(X, W, Scale_out=np.nan), "Scale_out is nan"),
        (lambda: phi.conv2d(X, W, Scale_weights=[1, 2]), "one for each of 3 output channels"),
        (lambda: phi.conv2d(X, W, Scale_weights=[1, -2, 1]), "none negative"),
        (lambda: phi.conv2d(X, W.astype(np.int32)), "filter is int32"),
        (lambda: phi.conv2d(X, W, Bias=np.int32([1, 2, 3])), "Bias is int32.*unscaled"),
        (lambda: phi.conv2d(X.astype(np.float32), W), "filter is int8 but input is float32"),
        (lambda: phi.pool2d(X, 2, onednn_data_type="bfloat16"), "dequantize it first"),
        (lambda: phi.conv2d_grad(X, W, X[:, [0, 1, 1]]), "int8, which has no kernel"),
        (lambda: phi.quantize(X.astype(np.float32), scale=0), "other than 0"),
        (lambda: phi.dequantize(X, shift=0.5), "whole number from 0 to 255"),
        (lambda: phi.requantize(X, 1, 2), "pass shift_in=0"),
    ],
)
def test_a_wrong_call_is_explained(call, message):
    with pytest.raises(phi.Error, match=message):
        call()


@pytest.mark.unsanitized
def test_the_scales_mean_what_they_mean_in_paddle(run_python):
    """Inputs stay unsigned and below 128, where Paddle's kernel is exact on any CPU."""
    script = """
        import paddle
        paddle.enable_static()
        rng = np.random.default_rng(0)
        inputs = {
            "Input": rng.integers(0, 128, (2, 8, 7, 7)).astype(np.uint8),
            "Filter": rng.uniform(-1, 1, (6, 8, 3, 3)).astype(np.float32),
            "Bias": rng.standard_normal(6).astype(np.float32),
        }
        residual = rng.integers(-128, 128, (2, 6, 7, 7)).astype(np.int8)
        shared = dict(
            paddings=[1, 1], strides=[1, 1], dilations=[1, 1], data_format="NCHW", is_test=True,
            use_onednn=True, Scale_in=50.0, Scale_weights=[127.0, 90.0, 33.0, 64.0, 10.0, 200.0],
            Scale_in_eltwise=20.0, Scale_out=7.0,
        )
        for extras in (
            {}, {"force_fp32_output": True}, {"fuse_activation": "relu"},
            {"fuse_activation": "tanh"}, {"fuse_residual_connection": True},
        ):
            more = {"ResidualData": residual} if "fuse_residual_connection" in extras else {}
            fed = inputs | more
            with paddle.pir_utils.OldIrGuard():
                program = paddle.static.Program()
                block = program.global_block()
                for name, value in fed.items():
                    block.create_var(name=name, shape=value.shape, dtype=value.dtype)
                block.create_var(name="out", dtype="int8")
                block.append_op(
                    type="fused_conv2d", inputs={name: [name] for name in fed},
                    outputs={"Output": ["out"]}, attrs=shared | extras,
                )
                executor = paddle.static.Executor(paddle.CPUPlace())
                (want,) = executor.run(program, feed=fed, fetch_list=["out"])
            x, w, bias = inputs.values()
            got = np.asarray(phi.conv2d(x, w, Bias=bias, **more, **shared, **extras))
            assert got.dtype == want.dtype, (extras, got.dtype, want.dtype)
            # Paddle scales in float32, so a value next to a half may go the other way.
            errors = np.abs(got.astype(float) - want)
            assert errors.max() <= 1 and np.mean(errors > 1e-4) < 0.01, (extras, errors.max())
    """
    run_python(script)
