"""The operators of quantized models give the integers that float64 defines, whatever the CPU."""

import numpy as np
import pytest

import phi_kernels as phi

f32, u8 = np.float32, np.uint8

AGAINST_CPU = """
    rng = np.random.default_rng(0)
    f32 = np.float32

    def random(dtype, *shape):
        return rng.integers(0, 256, shape).astype(np.uint8).view(dtype)

    def weights(spread, *shape):
        return np.clip(np.rint(rng.standard_normal(shape) * spread), -128, 127).astype(np.int8)

    def agree(op, *args, **named):
        results = []
        for backend in ("onednn", "cpu"):
            with phi.backend(backend, fallback=False):
                results.append(np.asarray(op(*args, **named)))
        assert np.array_equal(*results), (op.__name__, [np.shape(each) for each in args])
        return results[0]

    # The spreads take each way around 16-bit sums: no rests, few, pairs apart, and all too large.
    for spread in (8, 22, 40, 1000):
        x, w = random(np.uint8, 101, 203), weights(spread, 203, 150)
        x[::2] = 255
        sums = agree(phi.quantized_matmul, x, phi.constant(w), np.uint8(7))
        assert np.array_equal(sums, (x.astype(int) - 7) @ w)
        w = weights(spread, 70, 10, 3, 3)
        agree(phi.quantized_conv, random(np.int8, 2, 10, 21, 20), w, np.int8(-9),
              random(np.int8, 70), paddings=[1, 2], strides=[1, 2])

    # Enough results that some lie too near a half for float32, and with powers of two, on one.
    x, w = random(np.uint8, 700, 16), weights(30, 16, 200)
    residual = dict(residual=random(np.int8, 700, 200), residual_zero_point=np.int8(3))
    for scales in (rng.uniform(0.004, 0.01, 200), np.full(200, 2.0**-7)):
        for step in (0.7, 0.5):
            plain = dict(
                x_zero_point=np.uint8(120), weight_scale=f32(scales), out_scale=f32(1),
                bias=f32([1e9, np.nan, *rng.integers(-40, 40, 198)]), out_zero_point=np.uint8(101),
            )
            added = plain | residual | dict(residual_scale=f32(step))
            twice = added | dict(product_scale=f32(2 * step), product_zero_point=np.int8(-5))
            exact = plain | dict(bias=f32(rng.integers(-4000, 4000, 200) / 64))
            for named in (plain, exact, added, twice, twice | dict(fuse_activation="relu")):
                assert len(np.unique(agree(phi.quantized_matmul, x, w, **named))) > 100
            agree(phi.quantized_add, x.ravel()[1:], f32(step), None, x.ravel()[:-1], f32(1),
                  np.uint8(99), f32(1), np.uint8(1))

    for scale in f32([0.1, 0.37, 3e-35]):
        halves = (np.arange(-300, 300, dtype=f32) + f32(0.5)) * scale
        x = np.concatenate([halves, *(np.nextafter(halves, f32(end)) for end in (9e9, -9e9))])
        want = np.clip(np.rint(x / scale) + 3, -128, 127)
        assert np.array_equal(phi.quantize_affine(x, scale, np.int8(3)), want)
"""


@pytest.mark.parametrize("isa", ["SSE41", "AVX2", "AVX2_VNNI", "AVX512_CORE", "ALL"])
def test_every_instruction_set_gives_the_defined_integers(run_python, isa):
    run_python(AGAINST_CPU, ONEDNN_MAX_CPU_ISA=isa)


def test_a_half_is_rounded_before_the_zero_point_is_added(backend):
    x = u8([1, 3, 5])
    assert phi.quantized_add(x, f32(0.5), None, None, None, None, f32(1), u8(1)).tolist() == [
        1,
        3,
        3,
    ]
    assert phi.quantize_affine(f32([0.5, 1.5, np.nan]), f32(1), np.int8(1)).tolist() == [1, 3, -128]


def test_the_padding_stands_for_zero(backend):
    x, w = np.full((1, 1, 1, 1), 12, u8), np.full((1, 1, 3, 3), 5, np.int8)
    assert phi.quantized_conv(x, w, u8(10), np.int8(2), paddings=[1, 1]).item() == 6


@pytest.mark.parametrize(
    ("values", "want"),
    [
        ([-1, 0, 4.1], ([0, 50, 255], 0.02, 50)),
        ([2, 5.1], ([100, 255], 0.02, 0)),
        ([0, 0], ([0, 0], 1, 0)),
        ([], ([], 1, 0)),
        ([1, np.nan], ([0, 0], np.nan, 0)),
    ],
)
def test_dynamic_quantize(backend, values, want):
    out, scale, zero_point = phi.dynamic_quantize(f32(values))
    assert (out.tolist(), zero_point.item()) == (want[0], want[2])
    assert scale.item() == pytest.approx(want[1], nan_ok=True)


X, W = np.ones((2, 4), u8), np.ones((4, 3), np.int8)


@pytest.mark.parametrize(
    ("named", "message"),
    [
        (dict(x_zero_point=np.int8(0)), "x_zero_point is int8; expected uint8, as x is"),
        (dict(x_zero_point=u8([1, 2])), "x_zero_point has shape .2.; expected one value"),
        (dict(weight_scale=f32([1, 2])), "expected .3., one for each channel"),
        (dict(weight_scale=np.float64(1)), "weight_scale is float64; expected float32"),
        (dict(bias=f32([1, 2, 3])), "weight_scale is missing"),
        (dict(weight_scale=f32(1), out_scale=f32(1)), "only one of out_scale and out_zero_point"),
        (dict(weight_scale=f32(1), residual=X), "residual_scale is missing"),
    ],
)
def test_a_wrong_call_names_its_fault(named, message):
    with pytest.raises(phi.Error, match=message):
        phi.quantized_matmul(X, W, **named)
