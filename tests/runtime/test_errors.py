"""Errors are phi.Error and the fitting built-in, and name the operator and the argument."""

import numpy as np
import pytest

import phi_kernels as phi
from arrays import ones

X, W, V = ones(1, 4, 6, 6), ones(8, 4, 3, 3), ones(4)

WRONG_VALUES = [
    (lambda: phi.conv2d(X[0], W), r"conv2d: input has shape \[4, 6, 6\]; expected 4 axes"),
    (lambda: phi.conv2d(X, W[0]), r"conv2d: filter has shape \[4, 3, 3\]"),
    (
        lambda: phi.conv2d(X, W[:, :3]),
        r"has 4 channels, but filter \[8, 3, 3, 3\] with groups 1 takes 3",
    ),
    (lambda: phi.conv2d(X, W[:7, :2], groups=2), "multiple of groups, 2"),
    (lambda: phi.conv2d(X, W, groups=0), "groups is 0; expected at least 1"),
    (lambda: phi.conv2d(X, W, strides=0), r"strides is \[0, 0\]; expected 2 values from 1"),
    (lambda: phi.conv2d(X, W, strides=[1, 1, 1]), r"strides is \[1, 1, 1\]"),
    (lambda: phi.conv2d(X, W, strides=2**40), "strides is 1099511627776; expected numbers from"),
    (lambda: phi.conv2d(X, W, strides=range(10**12)), "strides is range.*at most"),
    (lambda: phi.conv2d(X, W, paddings=-1), r"paddings is \[-1, -1\]"),
    (lambda: phi.conv2d(X, W, paddings=[]), r"paddings is \[\]; expected 2 or 4"),
    (lambda: phi.conv2d(X, W, dilations=3), "spans 7 along spatial axis 0.*only 6"),
    (lambda: phi.conv2d(X, W[:, :, :0]), "window of filter"),
    (lambda: phi.conv2d(X, W, padding_algorithm="same"), "'same'; expected 'EXPLICIT', 'SAME'"),
    (lambda: phi.conv2d(X, W, data_format="NCDHW"), "'NCDHW'; expected 'NCHW' or 'NHWC'"),
    (lambda: phi.conv2d(X, W, data_format="\ud800"), "data_format is"),
    (lambda: phi.conv2d(X, W, Bias=V), r"Bias has shape \[4\]; expected \[8\]"),
    (lambda: phi.conv2d(X, W, ResidualData=X), r"ResidualData has shape.*expected \[1, 8, 4, 4\]"),
    (lambda: phi.conv2d(X, W, fuse_residual_connection=True), "ResidualData is missing"),
    (lambda: phi.conv2d(X, W, fuse_activation="rleu"), "conv2d: fuse_activation is 'rleu'.*'relu'"),
    (lambda: phi.conv2d(X, W, fuse_activation="clip", fuse_alpha=2, fuse_beta=1), "lower bound"),
    (lambda: phi.conv2d(X, W, fuse_activation="swish", fuse_alpha=np.nan), "fuse_alpha is nan"),
    (lambda: phi.conv2d_grad(X, W, X), r"conv2d_grad: out_grad has shape.*\[1, 8, 4, 4\]"),
    (lambda: phi.conv2d_grad_grad(X, W, ones(1, 8, 4, 4), W), "grad_input_grad has shape"),
    (lambda: phi.conv2d_transpose(X, W), r"has 4 channels, but filter \[8, 4, 3, 3\] takes 8"),
    (lambda: phi.conv2d_transpose(X, W[:4], 2, output_size=15), "output_size.*expected 13 to 14"),
    (lambda: phi.conv2d_transpose(X, W[:4], 2, output_padding=2), "output_padding.*less than 2"),
    (lambda: phi.conv2d_transpose(X, W[:4], paddings=4), "give a size of 0"),
    (lambda: phi.pool2d(X), r"pool2d: kernel_size is \[\]; expected 2 values"),
    (lambda: phi.pool2d(X, 7), r"kernel_size is \[7, 7\].*only 6"),
    (lambda: phi.pool2d(X, 2**40), "kernel_size is"),
    (lambda: phi.pool2d(X, 2, pooling_type="mean"), "'mean'; expected 'max' or 'avg'"),
    (lambda: phi.pool2d(X[:, :, :0], global_pooling=True), "spatial sizes above 0"),
    (lambda: phi.pool2d_grad(X, X, X, 2), r"pool2d_grad: out has shape"),
    (lambda: phi.pool3d(X, 2), "pool3d: x has shape.*5 axes"),
    (lambda: phi.softmax(X, 4), "softmax: axis is 4; expected -4 to 3"),
    (lambda: phi.softmax_grad(X, V), "out_grad has shape"),
    (lambda: phi.matmul(X, W), "has 6 columns, but y.*has 3 rows"),
    (lambda: phi.matmul(ones(2, 3, 3), ones(3, 3, 3)), "batch axes"),
    (lambda: phi.matmul(V, ones()), "y is 0-d"),
    (lambda: phi.add(X, V), r"add: x \[1, 4, 6, 6\] and y \[4\] do not broadcast"),
    (lambda: phi.add_grad(X, X, X, axis=1), "axis is 1"),
    (lambda: phi.batch_norm(X, V, V[:3]), r"variance has shape \[3\]; expected \[4\]"),
    (lambda: phi.batch_norm(X, V, V, epsilon=-1), "epsilon is -1"),
    (lambda: phi.batch_norm(V, V, V), "2 to 5 axes"),
    (lambda: phi.reshape(X, [5, -1]), r"shape is \[5, -1\].*144 elements"),
    (lambda: phi.reshape(X, [-1, -1]), "at most one -1"),
    (lambda: phi.reshape(X, [2**62, 2**62, -1]), "144 elements"),
    (lambda: phi.reshape(V, [4, 0]), "4 elements"),
    (lambda: phi.transpose(X, [0, 1, 1, 2]), r"perm is \[0, 1, 1, 2\]"),
    (lambda: phi.relu(ones(*[1] * 10)), "x has 10 axes; expected at most 9"),
    (lambda: phi.relu([[1.0], [1.0, 2.0]]), "relu: x cannot be read as a tensor"),
    (lambda: phi.backend("ondnn"), "did you mean 'onednn'"),
    (lambda: phi.kernels("conv2D"), "did you mean 'conv2d'"),
    (lambda: phi.explain("sofmax", X), "did you mean 'softmax'"),
    (lambda: phi.extra_attrs(onednn_data_type="fp32"), "expected one of 'float32'"),
    (lambda: phi.set_num_threads(0), "count is 0; expected 1 to"),
    (lambda: phi.set_cache_capacity(-1), "entries is -1"),
]

WRONG_TYPES = [
    (lambda: phi.conv2d(X), "conv2d: filter is missing"),
    (lambda: phi.conv2d(X, W, stride=2), "no argument or extra 'stride'; did you mean 'strides'"),
    (lambda: phi.conv2d(X, W, bias=V), "did you mean 'Bias'"),
    (lambda: phi.conv2d(X, W, 1, strides=1), "strides is given twice"),
    (lambda: phi.relu(X, True), "got 2 positional arguments"),
    (lambda: phi.softmax(X, fuse_activation="relu"), "softmax: it has no argument or extra"),
    (lambda: phi.conv2d(X, W.astype(np.float64)), "filter is float64 but input is float32"),
    (lambda: phi.conv2d(X, W, Bias=np.ones(8)), "Bias is float64"),
    (
        lambda: phi.softmax(X.astype(np.int32)),
        "int32.*float32, float64 on cpu; .*float32 on onednn",
    ),
    (lambda: phi.softmax(X.astype(np.complex64)), "x has dtype complex64; expected one of"),
    (lambda: phi.softmax(np.array([object()])), "x has dtype object"),
    (lambda: phi.softmax("abc"), "x is 'abc'; expected an array"),
    (lambda: phi.softmax(None), "x is None"),
    (lambda: phi.softmax(np.ma.masked_array(V, V > 0)), "masked array"),
    (lambda: phi.softmax(X, 1.0), "axis is 1.0; expected an int"),
    (lambda: phi.softmax(X, True), "axis is True"),
    (lambda: phi.conv2d(X, W, strides="11"), "strides is '11'; expected an int or a list of ints"),
    (lambda: phi.conv2d(X, W, strides=[1, 1.5]), r"strides is \[1, 1.5\]"),
    (lambda: phi.conv2d(X, W, fuse_alpha="1"), "fuse_alpha is '1'; expected a number"),
    (lambda: phi.conv2d(X, W, data_format=1), "data_format is 1; expected a str"),
    (lambda: phi.pool2d(X, 2, ceil_mode="no"), "ceil_mode is 'no'; expected True or False"),
    (lambda: phi.cast(X, "flaot32"), "dtype is 'flaot32'; expected one of"),
    (lambda: phi.cast(X, None), "dtype is None"),
    (lambda: phi.extra_attrs(is_tset=True), "did you mean 'is_test'"),
    (lambda: phi.extra_attrs(strides=2), "no extra is named 'strides'"),
    (lambda: phi.backend(None), "name is None"),
    (lambda: phi.explain(np.add, X, X), "expected an operator"),
]


@pytest.mark.parametrize(
    ("kind", "call", "message"),
    [(ValueError, *row) for row in WRONG_VALUES] + [(TypeError, *row) for row in WRONG_TYPES],
)
def test_a_wrong_call(kind, call, message):
    with pytest.raises(kind, match=message) as caught:
        call()
    assert isinstance(caught.value, phi.Error)


@pytest.mark.parametrize("paddings", [10**7, 2**31 - 1])
def test_an_impossible_allocation_and_the_next_call(backend, paddings):
    with pytest.raises(MemoryError, match="conv2d") as caught:
        phi.conv2d(X, W, paddings=paddings)
    assert isinstance(caught.value, phi.Error)
    assert np.all(phi.conv2d(X, W) == 36)
