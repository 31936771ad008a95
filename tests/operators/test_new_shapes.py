"""A new shape makes no primitive and packs no weight again."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import phi_kernels as phi

ONE = np.ones((1, 1, 3, 3), "f")
pytestmark = pytest.mark.skipif(
    phi.explain(phi.conv2d, ONE, ONE).kernel.name != "simd", reason="this CPU lacks AVX2"
)

# The shape of the constant, that of the input for a size n, and the call.
CALLS = {
    "fc": ((48, 40), lambda n: (2, n, 48), lambda x, w: phi.fc(x, w, None, 2)),
    "a batch with gaps": ((48, 40), lambda n: (2, 48, n), lambda x, w: phi.matmul(x, w, True)),
    "two activations": (None, lambda n: (2, 3, n, 8), lambda x, _: phi.matmul(x, x, False, True)),
    "attention": (None, lambda n: (2, 3, n, 8), lambda x, _: phi.attention(x, x, x)),
    "layer_norm": (None, lambda n: (n, 48), lambda x, _: phi.layer_norm(x, None, None)),
    "softmax": (None, lambda n: (3, n, n), lambda x, _: phi.softmax(x)),
    "pool2d": (None, lambda n: (1, 16, 6, n + 1), lambda x, _: phi.pool2d(x, 2, 2)),
    "conv2d": ((24, 16, 3, 3), lambda n: (1, 16, 6, n), lambda x, w: phi.conv2d(x, w, 2, 1)),
    "patches": ((8, 3, 4, 4), lambda n: (1, 3, 64, 4 * n), lambda x, w: phi.conv2d(x, w, 4)),
    "fused_conv2d": (
        (24, 16, 1, 1),
        lambda n: (1, 16, 6, n),
        lambda x, w: phi.fused_conv2d(x, w, None, None),
    ),
    "conv1d": ((24, 16, 5), lambda n: (2, 16, n), lambda x, w: phi.conv1d(x, w, 1, 6, dilations=3)),
    "depthwise conv1d": (
        (16, 1, 3),
        lambda n: (2, 16, n),
        lambda x, w: phi.conv1d(x, w, 1, 1, groups=16),
    ),
    "conv2d_transpose": (
        (64, 32, 1, 16),
        lambda n: (2, 64, 1, n),
        lambda x, w: phi.conv2d_transpose(x, w, [1, 8], [0, 4]),
    ),
    "the same at stride 1": ((8, 5, 3, 3), lambda n: (2, 8, 4, n), phi.conv2d_transpose),
}


@pytest.mark.parametrize("name", CALLS)
def test_no_state_for_each_shape(normal, set_threads, name):
    weights, shape, call = CALLS[name]
    w = phi.constant(normal(*weights)) if weights else None
    phi.clear_cache()
    for n in (1, 2, 5, 6, 17, 64, 131):
        set_threads(1 + n % 3)
        x = normal(*shape(n))
        with phi.backend("cpu"):
            wanted = call(x, w)
        assert_allclose(call(x, w), wanted, atol=3e-4)
    held = phi.cache_info()
    assert (held.entries, held.packed_forms) == (0, int(w is not None))


@pytest.mark.parametrize("algorithm", ["auto", "direct", "winograd4", "onednn"])
@pytest.mark.parametrize("stride", [1, 2])
def test_a_transposed_convolution_keeps_its_epilogue(normal, algorithm, stride):
    x, w = normal(2, 32, 9, 10), normal(32, 32, 3, 3)
    shape = phi.conv2d_transpose(x, w, stride, 1).shape
    fused = dict(Bias=normal(32), ResidualData=normal(*shape), fuse_activation="relu")
    with phi.backend("cpu"):
        wanted = phi.conv2d_transpose(x, w, stride, 1, **fused)
    found = phi.explain(phi.conv2d_transpose, x, w, stride, 1, conv_algorithm=algorithm)
    is_ours = algorithm in ("auto", "direct") or (algorithm, stride) == ("winograd4", 1)
    assert (found.kernel.name == "simd") == is_ours
    result = phi.conv2d_transpose(x, w, stride, 1, conv_algorithm=algorithm, **fused)
    assert_allclose(result, wanted, atol=1e-3)


@pytest.mark.parametrize("transposed", [(False, False), (False, True), (True, False), (True, True)])
@pytest.mark.parametrize("sizes", [(1, 7, 1), (5, 1, 9), (1, 33, 40), (37, 20, 3)])
def test_small_products_broadcast_in_any_layout(normal, set_threads, transposed, sizes):
    m, k, n = sizes
    set_threads(2)
    a, b = (
        normal(*batch, columns, rows).swapaxes(2, 3) if swap else normal(*batch, rows, columns)
        for batch, rows, columns, swap in zip(
            ((3, 1), (1, 4)), (m, k), (k, n), transposed, strict=True
        )
    )
    assert phi.explain(phi.matmul, a, b).notes[-1] == "oneDNN sgemm"
    assert_allclose(phi.matmul(a, b), a.astype("d") @ b, atol=1e-5)


@pytest.mark.parametrize("least", [33_000, 300_000])
def test_results_of_nearly_one_size_share_a_block_of_the_pool(normal, least):
    inputs = [normal(size) for size in range(least, least + 3_000, 100)]
    phi.clear_cache()
    for x in inputs:
        phi.relu(x)
    assert phi.cache_info().pooled_bytes < 2 * inputs[-1].nbytes
