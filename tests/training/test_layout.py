"""An NCHW network runs channels-last inside, forwards and backwards."""

from contextlib import nullcontext

import numpy as np
import pytest

import phi_kernels as phi

RNG = np.random.default_rng(0)
IMAGE, FILTER, CHANNELS = (RNG.random(s, np.float32) for s in ((2, 8, 6, 6), (8, 8, 3, 3), 8))

LAYERS = {
    "activations": lambda x: phi.clip(phi.gelu(phi.relu(x)), 0, 3),
    "prelu": lambda x: phi.prelu(x, CHANNELS, mode="channel"),
    "bias": lambda x: phi.add(CHANNELS.reshape(8, 1, 1), x),
    "skip from the input": lambda x: phi.add_n([IMAGE, phi.add(IMAGE, x)]),
    "batch_norm": lambda x: phi.batch_norm(x, *[CHANNELS] * 4).out,
    "group_norm": lambda x: phi.group_norm(x, CHANNELS, CHANNELS, groups=2),
    "instance_norm": lambda x: phi.instance_norm(x, CHANNELS, CHANNELS),
    "lrn": lambda x: phi.lrn(x).out,
    "pools": lambda x: phi.pool2d(phi.pool2d(x, 2, 1), 2, 1, pooling_type="avg"),
    "excitation": lambda x: x * phi.sigmoid(phi.mean(x, [2, 3], keepdim=True)),
    "shuffle": lambda x: phi.shuffle_channel(phi.concat(phi.split(x, [4, 4], 1)[::-1], 1), 2),
    "crop and pad": lambda x: phi.pad(phi.slice(x, [2], [1], [5]), [0, 0, 0, 0, 1, 1, 1, 1]),
    "upsampling": lambda x: phi.nearest_interp(
        phi.bilinear_interp(x, out_h=7, out_w=7), scale=[2, 2]
    ),
    "softmax": lambda x: phi.softmax(x, 1),
    "depthwise": lambda x: phi.depthwise_conv2d(x, FILTER[:, :1].copy(), groups=8),
}


def is_channels_last(tensor):
    return np.asarray(tensor).transpose(0, 2, 3, 1).flags.c_contiguous


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_nothing_is_transposed_inside(name, autocast):
    def network(x):
        return phi.mean(phi.relu(phi.conv2d(LAYERS[name](x), FILTER, paddings=1)))

    with phi.autocast() if autocast else nullcontext():
        x = phi.conv2d(IMAGE, FILTER, paddings=1)
        assert is_channels_last(LAYERS[name](x))
        assert is_channels_last(phi.grad(network)(x))
        calls = phi.explain_all(phi.grad(network), x)
    assert [line for call in calls for line in call.transforms if "->" in line] == []


@pytest.mark.parametrize(("channels", "groups"), [(6, 6), (70, 70), (70, 14), (80, 2), (9, 1)])
def test_channels_last_group_norm_agrees_with_the_reference(channels, groups):
    x, dy = (
        RNG.standard_normal((3, 5, 4, channels), np.float32).transpose(0, 3, 1, 2) for _ in "xy"
    )
    inputs = x + 100, *RNG.standard_normal((2, channels), np.float32)

    def run(dtype):
        y, pull_back = phi.vjp(
            lambda *a: phi.group_norm(*a, groups=groups), *(a.astype(dtype) for a in inputs)
        )
        return y, *pull_back(dy)

    for found, exact in zip(run(np.float32), run(np.float64), strict=True):
        np.testing.assert_allclose(found, exact, atol=1e-5, rtol=1e-5)
    assert is_channels_last(run(np.float32)[1])
