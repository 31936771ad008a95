"""A fused activation treats NaN and infinities as the operator of that name does."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose

import phi_kernels as phi

ACTIVATIONS = {
    "abs": phi.abs,
    "clip": lambda x: x,
    "gelu_erf": phi.gelu,
    "gelu_tanh": lambda x: phi.gelu(x, True),
    "hard_sigmoid": lambda x: phi.hardsigmoid(x, 0.2, 0.5),
    "hard_swish": phi.hardswish,
    "leaky_relu": lambda x: phi.leaky_relu(x, 0.02),
    "mish": phi.mish,
    "relu": phi.relu,
    "relu6": phi.relu6,
    "sigmoid": phi.sigmoid,
    "sqrt": phi.sqrt,
    "swish": phi.swish,
    "tanh": phi.tanh,
}

# The operator, the shapes of its input and its weights, and attributes.
PRODUCTS = {
    "1-D": ("conv1d", (2, 8, 30), (16, 8, 3), {}),
    "2-D": ("conv2d", (2, 16, 12, 12), (16, 16, 3, 3), {"paddings": 1}),
    "2-D by oneDNN": ("conv2d", (2, 8, 8, 8), (16, 8, 3, 3), {"conv_algorithm": "onednn"}),
    "3-D": ("conv3d", (2, 8, 4, 5, 6), (16, 8, 2, 2, 2), {}),
    "grouped": ("conv2d", (2, 16, 8, 8), (16, 8, 3, 3), {"groups": 2}),
    "depthwise": ("depthwise_conv2d", (2, 16, 8, 8), (16, 1, 3, 3), {"groups": 16}),
    "multiplying depthwise": ("depthwise_conv2d", (2, 8, 8, 8), (16, 1, 3, 3), {"groups": 8}),
    "transposed": ("conv2d_transpose", (2, 8, 6, 6), (8, 16, 2, 2), {"strides": 2}),
    "fc": ("fc", (20, 8), (8, 16), {"bias": None}),
    "batched": ("fused_matmul", (2, 20, 8), (2, 8, 16), {"residual_data": None}),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("product", PRODUCTS)
def test_nan_and_infinities(backend, normal, product, dtype):
    name, shape, weights_shape, attrs = PRODUCTS[product]
    op, x, w = getattr(phi, name), normal(*shape), normal(*weights_shape).astype(dtype)
    x.flat[[0, x.size // 2 - 1, -1]] = np.nan, -np.inf, np.inf
    x = x.astype(dtype)
    for weights in w, phi.constant(w):
        sums = op(x.astype(np.float32), w.astype(np.float32), **attrs).numpy()
        assert np.isnan(sums).any() and np.isposinf(sums).any() and np.isneginf(sums).any()
        special = ~np.isfinite(sums)
        for activation, separate in ACTIVATIONS.items():
            fused = op(x, weights, fuse_activation=activation, **attrs).numpy().astype(np.float32)
            wanted = np.asarray(separate(sums))
            assert_allclose(fused[special], wanted[special], 1e-6, err_msg=activation)
