"""Which of the two kernel sets gets a call."""

import ml_dtypes
import numpy as np
import pytest

import phi_kernels as phi


def test_use_cudnn_chooses_the_kernel_set(agrees, normal):
    x = normal(2, 4, 6, 6)
    calls = [
        (phi.conv2d, (x, normal(3, 4, 3, 3)), "cudnn"),
        (phi.pool2d, (x, 2, 2, 0, False, True, "NCHW", "avg"), "cudnn"),
        (phi.pool2d, (x, 2), "native"),
        (phi.softmax, (x,), "cudnn"),
        (phi.matmul, (x, x), "cublaslt"),
        (phi.relu, (x,), "native"),
    ]
    for op, args, default in calls:
        assert agrees(op, *args, terms=36).kernel.name == default
        assert agrees(op, *args, terms=36, use_cudnn=False).kernel.name == "native"


def test_what_cudnn_cannot_do_goes_to_a_native_kernel(agrees, normal):
    x = normal(2, 4, 6, 6)
    for op, args, attrs, reason in [
        (phi.conv2d, [normal(3, 4, 3, 3)], dict(strides=2, padding_algorithm="SAME"), "both ends"),
        (phi.pool2d, [3, 2], dict(ceil_mode=True, pooling_type="avg"), "rounds down"),
        (phi.pool2d, [4], dict(adaptive=True), "unequal size"),
    ]:
        explanation = agrees(op, x, *args, terms=36, **attrs)
        assert explanation.kernel.name == "native" and reason in explanation.rejected[0]


def test_cudnn_pools_neither_bfloat16_nor_ndhwc(agrees, normal):
    for op, x, layout, reason in [
        (phi.pool2d, normal(2, 4, 6, 6, dtype=ml_dtypes.bfloat16), "NCHW", "bfloat16"),
        (phi.pool3d, normal(2, 4, 4, 4, 3), "NDHWC", "NDHWC"),
    ]:
        explanation = agrees(op, x, 2, pooling_type="avg", data_format=layout, terms=8)
        assert explanation.kernel.name == "native" and reason in explanation.rejected[0]


@pytest.mark.parametrize("activation", ["", "relu", "leaky_relu", "hard_swish"])
@pytest.mark.parametrize("window", [1, 3])
@pytest.mark.parametrize("use_addto", [False, True])
def test_fused_extras(agrees, normal, activation, window, use_addto):
    explanation = agrees(
        phi.conv2d,
        *(normal(2, 5, 6, 8), normal(12, 8, window, window)),
        **dict(paddings=window // 2, data_format="NHWC", fuse_activation=activation),
        **dict(Bias=normal(12), ResidualData=normal(2, 5, 6, 12)),
        **dict(use_addto=use_addto, exhaustive_search=use_addto, terms=72),
    )
    [note] = explanation.notes
    assert ("with its epilogue" in note) == (window == 1)
    assert ("adding to the residual" in note) == (window == 3 and use_addto)


@pytest.mark.parametrize("activation", ["", "relu", "gelu"])
def test_fc_uses_the_epilogue_of_cublaslt(agrees, normal, activation):
    tensors = normal(2, 3, 20), normal(20, 7), normal(7)
    [note] = agrees(phi.fc, *tensors, 2, activation, terms=20).notes
    assert "with its epilogue" in note


@pytest.mark.parametrize("op", [phi.conv2d, phi.matmul])
def test_tf32_is_off_unless_asked_for(cuda, op):
    x = cuda(np.full((1, 32, 32, 32), 1 + 2**-12, np.float32))
    ones = cuda(np.ones((8, 32, 1, 1) if op is phi.conv2d else (32, 32), np.float32))
    assert (op(x, ones).numpy() == 32 + 2**-7).all()
    assert "TF32" in phi.explain(op, x, ones, allow_tf32=True).notes[0]


def test_a_chosen_algorithm_is_cached(cuda, normal):
    x, w = cuda(normal(1, 2, 7, 11)), cuda(normal(3, 2, 3, 3))

    def misses(**extras):
        before = phi.cache_info().misses
        phi.conv2d(x, w, **extras)
        return phi.cache_info().misses - before

    for extras in (
        {},
        dict(exhaustive_search=True),
        dict(workspace_size_MB=1),
        dict(allow_tf32=True),
    ):
        assert (misses(**extras), misses(**extras)) == (1, 0)
