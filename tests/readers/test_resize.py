"""ONNX's Resize: ties of `nearest`, and integers."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import phi_kernels as phi

HALF = Fraction(1, 2)
ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda place: math.ceil(place - HALF),
    "round_prefer_ceil": lambda place: math.floor(place + HALF),
}
# From an element's number, the two sizes and the scale.
PLACES = {
    "half_pixel": lambda i, n, m, s: (i + HALF) / s - HALF,
    "half_pixel_symmetric": lambda i, n, m, s: (n - m / s) / 2 + (i + HALF) / s - HALF,
    "pytorch_half_pixel": lambda i, n, m, s: (i + HALF) / s - HALF if m > 1 else 0,
    "align_corners": lambda i, n, m, s: Fraction(i * (n - 1), max(m - 1, 1)),
    "asymmetric": lambda i, n, m, s: i / s,
    "tf_half_pixel_for_nn": lambda i, n, m, s: (i + HALF) / s,
    "tf_crop_and_resize": lambda i, n, m, s: (n - 1) * (1 + Fraction(7 * i, m - 1)) / 10,
}


def exact(transform, rounding, before, after, scale):
    places = (PLACES[transform](i, before, after, scale) for i in range(after))
    return [min(max(ROUNDINGS[rounding](place), 0), before - 1) for place in places]


def test_the_tie_that_float32_misses(one_node):
    x = np.arange(20, dtype=np.float32)
    y = one_node("Resize", x, None, None, np.array([6]), nearest_mode="round_prefer_ceil")
    assert y.tolist() == [1, 5, 8, 11, 15, 18]


@pytest.mark.parametrize("transform", list(PLACES)[:5])
def test_the_operator_breaks_ties_exactly(backend, transform):
    for rounding, before, after in itertools.product(ROUNDINGS, range(1, 27), range(1, 27, 3)):
        x = np.arange(before, dtype=np.float32)
        y = phi.resize(x, [after], coordinate_transformation_mode=transform, nearest_mode=rounding)
        assert y.numpy().tolist() == exact(
            transform, rounding, before, after, Fraction(after, before)
        )


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("transform", PLACES)
def test_a_stored_scale_or_region_stands_for_its_fraction(one_node, transform, rounding):
    x, region = np.arange(31, dtype=np.float32), np.float32([0.1, 0.8])
    modes = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
    for scale in map(Fraction, ("3/5", "7/10", "6/5", "1/3", "32/13", "15/31")):
        y = one_node("Resize", x, region, np.float32([scale]), **modes)
        assert y.tolist() == exact(transform, rounding, 31, int(31 * scale), scale)


@pytest.mark.unsanitized
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32])
@pytest.mark.parametrize("transform", ["half_pixel", "asymmetric", "tf_crop_and_resize"])
def test_linear_integers_as_onnx_runtime(one_node, dtype, transform):
    """Every weight here is a binary fraction, so that its float32 rounds nothing."""
    x = np.random.default_rng(0).integers(-128, 128, (1, 2, 9, 5)).astype(dtype)
    sizes = [1, 2, 17, 9] if transform == "tf_crop_and_resize" else [1, 2, 18, 20]
    inputs = (x, np.float32([0, 0, 0.25, -0.25, 1, 1, 0.75, 1.25]), None, np.array(sizes))
    modes = {"mode": "linear", "coordinate_transformation_mode": transform}
    got, want = (
        one_node("Resize", *inputs, peer=peer, extrapolation_value=7.6, **modes)
        for peer in (False, True)
    )
    assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16, np.int32])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_a_flat_image_stays_flat(one_node, backend, dtype, mode):
    limits = np.iinfo(dtype)
    levels = np.array([limits.min, 0, 1, 100, limits.max - 1, limits.max], dtype)[:, None, None]
    y = one_node("Resize", np.tile(levels, (9, 8)), None, None, np.array([6, 13, 23]), mode=mode)
    assert_array_equal(y, np.tile(levels, (13, 23)), strict=True)


@pytest.mark.parametrize("attributes", [{"mode": "cubic"}, {"mode": "linear", "antialias": 1}])
def test_other_filters_round_and_saturate(one_node, attributes):
    x = np.random.default_rng(0).choice(np.uint8([0, 255]), (9, 8))
    got, real = (
        one_node("Resize", each, None, None, np.array([4, 19]), **attributes)
        for each in (x, x.astype(np.float32))
    )
    assert_array_equal(got, real.round().clip(0, 255).astype(np.uint8), strict=True)


@pytest.mark.unsanitized
@pytest.mark.parametrize("exclude_outside", [0, 1])
def test_a_cubic_crop_as_onnx_runtime(one_node, normal, exclude_outside):
    inputs = (normal(7, 6), np.float32([0.03, -0.2, 0.97, 0.9]), None, np.array([9, 8]))
    modes = {"mode": "cubic", "coordinate_transformation_mode": "tf_crop_and_resize"}
    got, want = (
        one_node("Resize", *inputs, peer=peer, exclude_outside=exclude_outside, **modes)
        for peer in (False, True)
    )
    assert_allclose(got, want, atol=1e-5)


def test_int64_is_not_interpolated(one_node):
    with pytest.raises(phi.UnsupportedError, match="only 'nearest' resizes int64"):
        one_node("Resize", np.array([1, 2]), None, None, np.array([4]), mode="linear")
