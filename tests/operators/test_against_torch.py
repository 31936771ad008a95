"""Every operator, gradient and fused extra, against PyTorch in float64."""

import itertools

import numpy as np
import pytest

import phi_kernels as phi

torch = pytest.importorskip("torch")
F = torch.nn.functional

pytestmark = pytest.mark.unsanitized


@pytest.fixture(params=[("onednn", np.float32), ("cpu", np.float32), ("cpu", np.float64)], ids=str)
def values(request, normal):
    """Makes inputs, under a backend that may not fall back."""
    name, dtype = request.param
    with phi.backend(name, fallback=False):
        yield lambda *shape: normal(*shape, dtype=dtype)


def leaf(array):
    return torch.tensor(np.asarray(array), dtype=torch.float64, requires_grad=True)


def assert_close(got, want, like):
    want = want.detach().numpy()
    assert (got.shape, got.dtype) == (want.shape, like.dtype)
    tolerance = 1e-5 if like.dtype == np.float32 else 1e-13
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * max(np.abs(want).max(), 1))


def assert_same_function(values, op, inputs, attrs, reference, grad_reads):
    leaves = [leaf(x) for x in inputs]
    out, want = getattr(phi, op)(*inputs, **attrs), reference(*leaves)
    assert_close(out, want, inputs[0])
    dy = values(*out.shape)
    grads = getattr(phi, f"{op}_grad")(*grad_reads(*inputs, out), dy, **attrs)
    wanted = torch.autograd.grad(want, leaves, leaf(dy))
    for got, expected in zip(grads if isinstance(grads, tuple) else [grads], wanted, strict=True):
        assert_close(got, expected, inputs[0])


def reads_inputs(*tensors):
    return tensors[:-1]


def reads_all(*tensors):
    return tensors


def reads_out(*tensors):
    return tensors[-1:]


def in_format(function, channels_last):
    if not channels_last:
        return function
    return lambda x, *rest: function(x.movedim(-1, 1), *rest).movedim(1, -1)


def image(values, shape, channels_last):
    return np.moveaxis(values(*shape), 1, -1).copy() if channels_last else values(*shape)


FORMATS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    ("op", "x", "w", "attrs", "pads"),
    [
        (
            "conv1d",
            (2, 6, 19),
            (4, 3, 4),
            dict(strides=2, paddings=[1, 3], dilations=2, groups=2),
            [1, 3],
        ),
        ("conv1d", (1, 3, 10), (5, 3, 4), dict(strides=3, padding_algorithm="SAME"), [1, 2]),
        ("conv2d", (2, 17, 9, 8), (33, 17, 3, 3), dict(paddings=1), [1, 1, 1, 1]),
        (
            "conv2d",
            (2, 6, 9, 11),
            (9, 2, 2, 3),
            dict(strides=[2, 1], paddings=[0, 1, 4, 2], dilations=[1, 2], groups=3),
            [4, 2, 0, 1],
        ),
        (
            "conv2d",
            (1, 3, 8, 7),
            (4, 3, 2, 4),
            dict(strides=2, paddings=5, padding_algorithm="SAME"),
            [1, 2, 0, 0],
        ),
        (
            "conv2d",
            (1, 3, 8, 7),
            (4, 3, 3, 3),
            dict(paddings=5, padding_algorithm="VALID"),
            [0, 0, 0, 0],
        ),
        ("conv2d", (3, 5, 16, 16), (2, 5, 1, 1), dict(strides=2), [0, 0, 0, 0]),
        (
            "depthwise_conv2d",
            (2, 19, 9, 9),
            (19, 1, 3, 3),
            dict(strides=2, paddings=1, groups=19),
            [1, 1, 1, 1],
        ),
        ("depthwise_conv2d", (1, 4, 9, 9), (8, 1, 3, 2), dict(dilations=2, groups=4), [0, 0, 0, 0]),
        (
            "conv3d",
            (2, 4, 5, 6, 7),
            (6, 2, 2, 3, 2),
            dict(strides=[1, 2, 1], paddings=[1, 0, 0, 2, 1, 1], dilations=[2, 1, 1], groups=2),
            [1, 1, 0, 2, 1, 0],
        ),
    ],
)
def test_conv(values, op, x, w, attrs, pads, last):
    rank = len(x) - 2

    def reference(x, w):
        steps = (attrs.get("strides", 1), 0, attrs.get("dilations", 1), attrs.get("groups", 1))
        return getattr(F, f"conv{rank}d")(F.pad(x, pads), w, None, *steps)

    attrs = {**attrs, "data_format": FORMATS[rank][last]}
    inputs = [image(values, x, last), values(*w)]
    assert_same_function(values, op, inputs, attrs, in_format(reference, last), reads_inputs)


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    ("attrs", "added"),
    [
        (dict(strides=2, paddings=1), 0),
        (dict(strides=[3, 2], paddings=[0, 2], output_padding=[2, 1], groups=2), (2, 1)),
        (dict(strides=2, paddings=1, output_size=[10, 11]), (1, 0)),
        (dict(strides=1, paddings=2, dilations=3, output_padding=2), 2),
    ],
)
def test_conv_transpose(values, attrs, added, last):
    def reference(x, w):
        tail = (added, attrs.get("groups", 1), attrs.get("dilations", 1))
        return F.conv_transpose2d(x, w, None, attrs["strides"], attrs["paddings"], *tail)

    attrs = {**attrs, "data_format": FORMATS[2][last]}
    inputs = [image(values, (2, 6, 5, 6), last), values(6, 5, 3, 3)]
    assert_same_function(
        values, "conv2d_transpose", inputs, attrs, in_format(reference, last), reads_inputs
    )


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("given", list(itertools.product([True, False], repeat=2)))
def test_conv2d_grad_grad(values, given, last):
    x, w = image(values, (2, 4, 7, 8), last), values(6, 2, 3, 2)
    dy, ddx, ddw = image(values, (2, 6, 4, 5), last), values(*x.shape), values(*w.shape)
    leaves = [leaf(x), leaf(w), leaf(dy)]
    y = in_format(lambda x, w: F.conv2d(x, w, None, 2, 1, 1, 2), last)(*leaves[:2])
    first = torch.autograd.grad(y, leaves[:2], leaves[2], create_graph=True)
    wanted = torch.autograd.grad(first, leaves, [leaf(ddx * given[0]), leaf(ddw * given[1])])

    seconds = [tensor if on else None for tensor, on in zip((ddx, ddw), given, strict=True)]
    got = phi.conv2d_grad_grad(x, w, dy, *seconds, 2, 1, groups=2, data_format=FORMATS[2][last])
    assert got._fields == ("input_grad", "filter_grad", "grad_out_grad")
    for tensor, want in zip(got, wanted, strict=True):
        assert_close(tensor, want, x)


ACTIVATIONS = [
    ("", {}, lambda y: y),
    ("abs", {}, torch.abs),
    ("clip", dict(fuse_alpha=-1, fuse_beta=0.3), lambda y: y.clamp(-1, 0.3)),
    ("clip", dict(fuse_alpha=-1), lambda y: y.clamp(min=-1)),
    ("gelu", {}, F.gelu),
    ("gelu_erf", {}, F.gelu),
    ("gelu_tanh", {}, lambda y: F.gelu(y, approximate="tanh")),
    ("hard_sigmoid", {}, lambda y: (0.2 * y + 0.5).clamp(0, 1)),
    ("hard_sigmoid", dict(fuse_alpha=1 / 6, fuse_beta=0.5), F.hardsigmoid),
    ("hard_swish", {}, F.hardswish),
    ("leaky_relu", {}, lambda y: F.leaky_relu(y, 0.02)),
    ("leaky_relu", dict(fuse_alpha=0.1), lambda y: F.leaky_relu(y, 0.1)),
    ("mish", {}, F.mish),
    ("relu", {}, F.relu),
    ("relu6", {}, F.relu6),
    ("relu6", dict(fuse_alpha=6), F.relu6),
    ("relu6", dict(fuse_alpha=0, fuse_beta=6), F.relu6),
    ("sigmoid", {}, torch.sigmoid),
    ("swish", {}, F.silu),
    ("swish", dict(fuse_alpha=1.7), lambda y: y * torch.sigmoid(1.7 * y)),
    ("tanh", {}, torch.tanh),
]


@pytest.mark.parametrize("op", ["conv2d", "conv2d_transpose"])
@pytest.mark.parametrize(("name", "parameters", "activate"), ACTIVATIONS)
def test_fused_activation(values, op, name, parameters, activate):
    x, w, bias, residual = values(2, 5, 6, 7), values(5, 5, 3, 3) / 2, values(5), values(2, 5, 6, 7)
    conv = F.conv2d if op == "conv2d" else F.conv_transpose2d
    want = activate(conv(leaf(x), leaf(w), leaf(bias), padding=1) + leaf(residual))
    extras = dict(Bias=bias, ResidualData=residual, fuse_activation=name, **parameters)
    assert_close(getattr(phi, op)(x, w, paddings=1, **extras), want, x)


def test_fused_sqrt(values):
    x, w = np.abs(values(1, 3, 5, 5)), np.abs(values(4, 3, 3, 3))
    assert_close(phi.conv2d(x, w, fuse_activation="sqrt"), F.conv2d(leaf(x), leaf(w)).sqrt(), x)


@pytest.mark.parametrize(
    ("op", "rank", "groups"), [("conv1d", 1, 1), ("depthwise_conv2d", 2, 5), ("conv3d", 3, 1)]
)
def test_other_convolutions_fuse_too(values, op, rank, groups):
    x, w, bias = values(2, 5, *[4] * rank), values(5, 5 // groups, *[3] * rank), values(5)
    want = getattr(F, f"conv{rank}d")(leaf(x), leaf(w), leaf(bias), 1, 1, 1, groups) + leaf(x)
    got = getattr(phi, op)(x, w, 1, 1, groups=groups, Bias=bias, ResidualData=x, fuse_relu=True)
    assert_close(got, want.relu(), x)


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("layout", ["row-major", "fortran", "reversed", "broadcast", "result"])
def test_residual_in_another_layout(values, layout, last):
    x, w = image(values, (2, 5, 6, 7), last), values(5, 5, 3, 3)
    attrs = dict(paddings=1, data_format=FORMATS[2][last])
    residual = {
        "row-major": values(*x.shape),
        "fortran": np.asfortranarray(values(*x.shape)),
        "reversed": values(*x.shape)[::-1, :, ::-1],
        "broadcast": np.broadcast_to(values(x.shape[-1]), x.shape),
        "result": phi.conv2d(x, w, **attrs),
    }[layout]
    before = np.array(residual)
    got = phi.conv2d(x, w, ResidualData=residual, fuse_residual_connection=True, **attrs)
    conv = in_format(lambda x, w: F.conv2d(x, w, padding=1), last)
    assert_close(got, conv(leaf(x), leaf(w)) + leaf(before), x)
    np.testing.assert_array_equal(residual, before)


def test_relu_before_depthwise_conv(values):
    attrs = dict(groups=4, fuse_relu_before_depthwise_conv=True)
    inputs = [values(2, 4, 6, 6), values(4, 1, 3, 3)]

    def reference(x, w):
        return F.conv2d(x.relu(), w, groups=4)

    assert_same_function(values, "depthwise_conv2d", inputs, attrs, reference, reads_inputs)


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("ceil_mode", [False, True])
@pytest.mark.parametrize("kind", ["max", "exclusive", "inclusive"])
def test_pool(values, kind, ceil_mode, rank, last):
    def reference(x):
        if kind == "max":
            return getattr(F, f"max_pool{rank}d")(x, 3, 2, 1, ceil_mode=ceil_mode)
        return getattr(F, f"avg_pool{rank}d")(x, 3, 2, 1, ceil_mode, kind == "inclusive")

    attrs = dict(
        kernel_size=3, strides=2, paddings=1, ceil_mode=ceil_mode, data_format=FORMATS[rank][last]
    )
    attrs.update(pooling_type="max" if kind == "max" else "avg", exclusive=kind == "exclusive")
    x = image(values, (2, 5, *(6, 7, 8)[:rank]), last)
    assert_same_function(values, f"pool{rank}d", [x], attrs, in_format(reference, last), reads_all)


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("kind", ["max", "avg"])
@pytest.mark.parametrize("size", ["global", 3, 4, 11])
def test_adaptive_and_global_pool(values, size, kind, rank):
    x = values(2, 3, *(6, 9, 3)[:rank])
    attrs = dict(global_pooling=True) if size == "global" else dict(kernel_size=size, adaptive=True)
    peer = getattr(F, f"adaptive_{kind}_pool{rank}d")
    # Windows of unequal sizes are the one case here that oneDNN cannot express.
    with phi.extra_attrs(use_onednn=False if size in (4, 11) else None):
        assert_same_function(
            values,
            f"pool{rank}d",
            [x],
            {**attrs, "pooling_type": kind},
            lambda x: peer(x, 1 if size == "global" else size),
            reads_all,
        )


def test_a_tied_maximum_sends_its_gradient_to_the_first(values):
    x = np.round(values(2, 3, 8, 8))
    assert_same_function(
        values,
        "pool2d",
        [x],
        dict(kernel_size=3, strides=1),
        lambda x: F.max_pool2d(x, 3, 1),
        reads_all,
    )


@pytest.mark.parametrize("op", ["softmax", "log_softmax"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((), 0), ((), -1), ((1000,), 0), ((3, 17, 5), 0), ((3, 17, 5), -2), ((3, 17, 5), 2)],
)
def test_softmax(values, op, shape, axis):
    assert_same_function(
        values,
        op,
        [values(*shape)],
        dict(axis=axis),
        lambda x: getattr(torch, op)(x, axis),
        reads_out,
    )


@pytest.mark.parametrize("transpose_y", [False, True])
@pytest.mark.parametrize("transpose_x", [False, True])
@pytest.mark.parametrize(
    ("x", "y"),
    [
        ((7,), (7,)),
        ((7,), (2, 7, 3)),
        ((2, 3, 7), (7,)),
        ((2, 4, 7), (7, 3)),
        ((4, 7), (2, 7, 3)),
        ((2, 1, 4, 7), (3, 7, 5)),
    ],
)
def test_matmul(values, x, y, transpose_x, transpose_y):
    def swapped(tensor, swap):
        return tensor.swapaxes(-1, -2) if swap and tensor.ndim > 1 else tensor

    inputs = [swapped(values(*x), transpose_x).copy(), swapped(values(*y), transpose_y).copy()]
    attrs = dict(transpose_x=transpose_x, transpose_y=transpose_y)
    assert_same_function(
        values,
        "matmul",
        inputs,
        attrs,
        lambda x, y: swapped(x, transpose_x) @ swapped(y, transpose_y),
        reads_inputs,
    )


@pytest.mark.parametrize("op", ["add", "subtract", "multiply", "divide"])
@pytest.mark.parametrize(
    ("x", "y"),
    [
        ((), ()),
        ((3, 4), (3, 4)),
        ((2, 3, 4), (3, 1)),
        ((4,), (2, 3, 4)),
        ((2, 1, 4), (3, 1)),
        ((5, 3), ()),
    ],
)
def test_binary(values, op, x, y):
    inputs = [values(*x), np.asarray(np.exp(values(*y)))]
    assert_same_function(
        values, op, inputs, {}, getattr(torch, op), reads_all if op == "divide" else reads_inputs
    )


def test_relu(values):
    assert_same_function(values, "relu", [np.round(values(3, 50))], {}, torch.relu, reads_out)


def test_transpose(values):
    assert_same_function(
        values,
        "transpose",
        [values(2, 3, 4, 5)],
        dict(perm=[2, 0, -1, 1]),
        lambda x: x.permute(2, 0, 3, 1),
        lambda *_: (),
    )


def test_reshape(values):
    x, dy = values(4, 3, 2).transpose(2, 0, 1), values(2, 6, 2)
    assert_close(phi.reshape(x, [0, -1, 2]), leaf(x).reshape(2, 6, 2), x)
    assert_close(phi.reshape_grad(x, dy), leaf(dy).reshape(x.shape), x)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "int64", "bool"])
def test_cast(backend, normal, dtype):
    x = normal(4, 50) * 10
    got = torch.from_dlpack(phi.cast(x, dtype))
    want = torch.tensor(x).to(getattr(torch, dtype))
    assert got.dtype == want.dtype and torch.equal(got, want)
    assert torch.equal(torch.from_dlpack(phi.cast_grad(x, want)), want.float())


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("shape", [(9, 5), (4, 17, 6), (3, 5, 4, 6), (2, 3, 2, 3, 4)])
@pytest.mark.parametrize("affine", [True, False])
@pytest.mark.parametrize(
    ("mode", "training"),
    [
        ({}, True),
        (dict(is_test=True), False),
        (dict(use_global_stats=True), False),
        (dict(is_test=True, trainable_statistics=True), True),
    ],
)
def test_batch_norm(values, mode, training, affine, shape, last):
    x, channels = image(values, shape, last), shape[1]
    mean, variance = values(channels), np.exp(values(channels))
    scale, bias = (values(channels), values(channels)) if affine else (None, None)
    attrs = dict(momentum=0.8, epsilon=1e-3, data_format=FORMATS[2][last], **mode)
    leaves = [
        leaf(x),
        leaf(scale if affine else np.ones(channels)),
        leaf(bias if affine else np.zeros(channels)),
    ]
    running = [leaf(mean).detach(), leaf(variance).detach()]
    want = in_format(
        lambda x, *affine: F.batch_norm(x, *running, *affine, training, 0.2, 1e-3), last
    )(*leaves)

    got = phi.batch_norm(x, mean, variance, scale, bias, **attrs)
    assert_close(got.out, want, x)
    assert_close(got.mean_out, running[0], x)
    per_channel = leaves[0].movedim(-1 if last else 1, 0).flatten(1)
    # Paddle's running variance is the biased one; PyTorch's is not.
    used = per_channel.var(1, correction=0) if training else leaf(variance)
    assert_close(got.variance_out, 0.8 * leaf(variance) + 0.2 * used, x)
    assert_close(got.saved_mean, per_channel.mean(1) if training else leaf(mean), x)
    assert_close(got.saved_variance, (used + 1e-3).rsqrt(), x)

    dy = values(*x.shape)
    grads = phi.batch_norm_grad(x, scale, bias, *got[1:], dy, **attrs)
    for grad, expected in zip(grads, torch.autograd.grad(want, leaves, leaf(dy)), strict=True):
        assert_close(grad, expected, x)
