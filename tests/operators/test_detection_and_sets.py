"""Values that conformance does not draw for the detection operators, unique, dft and det."""

import numpy as np
import pytest

import phi_kernels as phi

IMAGES, BOX = np.ones((2, 1, 4, 4), np.float32), np.array([[0, 0, 2, 2]], np.float32)


@pytest.mark.parametrize("side", [np.nan, np.inf, 1e12])
def test_a_wild_box_is_refused(side):
    with pytest.raises(phi.ArgumentValueError, match=r"at most 2\^20 pixels"):
        phi.roi_align(IMAGES[:1], np.array([[0, 0, side, 2]], np.float32))


def test_indices_and_counts_are_checked():
    for image in (-1, 2):
        with pytest.raises(phi.ArgumentValueError, match=f"batch_indices holds {image}"):
            phi.indexed_roi_align(IMAGES, BOX, np.array([image]))
    for counts in ([0, 0], [2, -1], [1, 1], [2**63 - 1, 2]):
        with pytest.raises(phi.ArgumentValueError, match="boxes_num"):
            phi.roi_align(IMAGES, BOX, np.array(counts))
        with pytest.raises(phi.ArgumentValueError, match="rois_num"):
            phi.multiclass_nms3(BOX[None], BOX[:, :1], np.array(counts), 0, -1, -1)


def test_suppression_passes_over_nan_and_keeps_boxes_without_area():
    boxes = np.array([[[0, 0, 1, 1], [0, 0, 1, 1], [5, 5, 5, 5], [5, 5, 5, 5]]], np.float32)
    scores = np.array([[[np.nan, -np.inf, 1, 1]]], np.float32)
    kept = phi.non_max_suppression(boxes, scores, np.array(9), np.float32(0.5))
    assert kept.numpy()[:, 2].tolist() == [2, 3, 1]


def test_unique_of_nan_zeros_and_large_integers():
    x = np.array([np.nan, 0.0, np.inf, -0.0, np.nan, -1], np.float32)
    out, first, inverse, counts = (each.numpy() for each in phi.unique(x, True, True, True))
    np.testing.assert_array_equal(out, [-1, 0, np.inf, np.nan])
    assert (first.tolist(), counts.tolist()) == ([5, 1, 2, 0], [1, 2, 1, 2])
    assert inverse.tolist() == [3, 1, 2, 1, 3, 0]
    assert phi.unique(np.array([2**62 + 1, 2**62])).out.numpy().tolist() == [2**62, 2**62 + 1]


def test_a_long_prime_transform_keeps_its_digits(normal):
    x = normal(10_007, 1).astype(np.float64)
    got = phi.dft(x, onesided=True).numpy() @ [1, 1j]
    np.testing.assert_allclose(got, np.fft.rfft(x[:, 0]), rtol=0, atol=1e-11)


def test_a_determinant_whose_partial_product_overflows():
    assert phi.det(np.diag([1e200, 1e200, 1e-200, -1e-200])).numpy() == pytest.approx(-1)
