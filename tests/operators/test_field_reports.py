"""What has gone wrong for users of other kernel libraries, beyond test_edges.py."""

import gc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import phi_kernels as phi
from arrays import ones

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture
def small_cache():
    usual = phi.cache_info().capacity
    phi.set_cache_capacity(4)
    yield
    phi.set_cache_capacity(usual)


def test_explicit_padding_keeps_dilation():
    v = [2, 2, 3, 3, 3, 2, 2]
    y = phi.conv2d(ones(1, 1, 7, 7), ones(1, 1, 3, 3), paddings=2, dilations=2)
    assert_array_equal(y[0, 0], np.outer(v, v))


def test_clip_keeps_nan():
    x = np.tile(np.float32([nan, -inf, inf, -3, 0.5]), 20)
    assert_array_equal(phi.clip(x, -1, 2), np.clip(x, -1, 2))


@pytest.mark.parametrize("special", [nan, inf])
@pytest.mark.parametrize("hint", [{}, {"is_test": True}, {"exhaustive_search": True}])
def test_a_non_finite_input_stays_local_with_packed_weights(special, hint):
    x, w = ones(1, 64, 28, 28), phi.constant(ones(64, 64, 3, 3))
    x[0, 7, 13, 14] = special
    touched = np.zeros(x.shape, bool)
    touched[..., 12:15, 13:16] = True
    for _ in range(2):
        assert_array_equal(~np.isfinite(phi.conv2d(x, w, paddings=1, **hint)), touched)


def test_float64_kernels_get_their_attributes_in_float64():
    x = np.array([[-3.0], [7.0]])
    assert_array_equal(phi.leaky_relu(x, 0.1), np.where(x < 0, 0.1 * x, x))
    assert_array_equal(phi.clip(x, 0.1, 0.7), np.clip(x, 0.1, 0.7))
    normalized = phi.batch_norm(x, np.zeros(1), np.zeros(1), is_test=True, epsilon=0.1).out
    assert_allclose(normalized, x / np.sqrt(0.1), rtol=1e-15)


def test_int8_products_do_not_saturate():
    x, w = np.full((1, 4, 1, 1), 255, np.uint8), np.full((4, 4, 1, 1), 127, np.int8)
    assert phi.conv2d(x, w, force_fp32_output=True).numpy().ravel().tolist() == [129540] * 4


def test_int8_padding_adds_nothing():
    x, w = ones(1, 8, 8, 16, dtype=np.int8), ones(16, 16, 3, 3, dtype=np.int8)
    y = phi.conv2d(x, w, paddings=1, data_format="NHWC", force_fp32_output=True)
    v = [2, 3, 3, 3, 3, 3, 3, 2]
    assert_array_equal(y, np.broadcast_to(16 * np.outer(v, v)[..., None], (1, 8, 8, 16)))


def test_bfloat16_needs_no_special_instructions():
    half = ml_dtypes.bfloat16
    y = phi.conv2d(ones(1, 3, 8, 8, dtype=half), ones(4, 3, 3, 3, dtype=half))
    assert y.dtype == half
    assert_array_equal(y.numpy().astype(float), np.full((1, 4, 6, 6), 27))


def test_a_dtype_without_a_kernel_lists_those_with_one():
    with pytest.raises(
        TypeError, match=r"softmax: x is int16.*float64.* on cpu.*float32.* on onednn"
    ):
        phi.softmax(ones(2, dtype=np.int16))


def test_memory_levels_off_over_many_widths(small_cache):
    w = ones(16, 3, 3, 3)

    def held_after(widths):
        for width in widths:
            phi.conv2d(ones(1, 3, 32, width), w)
        gc.collect()
        return phi.cache_info()

    early, late = held_after(range(32, 64)), held_after(range(64, 2032, 41))
    assert late.entries <= 4 and late.live_bytes <= early.live_bytes + 4 * w.nbytes


def test_eviction_frees_nothing_in_use(backend, small_cache):
    w = phi.constant(ones(8, 8, 3, 3))

    def all_right(seed):
        sides = np.random.default_rng(seed).integers(46, 60, 10)
        with phi.backend(backend):
            return all(np.all(phi.conv2d(ones(1, 8, n, n) * seed, w) == 72 * seed) for n in sides)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(all_right, range(1, 9)))


def test_a_threaded_matmul_after_a_fork(backend, run_python):
    run_python(
        """
        import os, signal, sys
        phi.set_num_threads(2)
        x = np.ones((200, 200), "f")
        with phi.backend(sys.argv[1], fallback=False):
            assert np.all(phi.matmul(x, x) == 200)
            if not os.fork():
                signal.alarm(60)
                os._exit(0 if np.all(phi.matmul(x, x) == 200) else 1)
        assert os.wait()[1] == 0
        """,
        backend,
    )


def test_int8_and_bfloat16_are_exact_on_a_cpu_with_only_avx2(backend, run_python):
    script = """
        import ml_dtypes, sys
        half = ml_dtypes.bfloat16
        with phi.backend(sys.argv[1]):
            x, w = np.full((1, 4, 1, 1), 255, np.uint8), np.full((4, 4, 1, 1), 127, np.int8)
            print(*np.unique(phi.conv2d(x, w, force_fp32_output=True)))
            y = phi.conv2d(np.ones((1, 3, 8, 8), half), np.ones((4, 3, 3, 3), half))
            print(*np.unique(y.numpy().astype(float)))
        """
    assert run_python(script, backend, ONEDNN_MAX_CPU_ISA="AVX2").split() == ["129540.0", "27.0"]
