"""Channels with a filter of zeros are dropped only where the next convolution cannot tell."""

import numpy as np
import pytest

import phi_kernels as phi


@pytest.fixture
def weights(normal):
    """All but 10 of 64 channels are dead."""
    first, bias, second = normal(64, 4, 3, 3), normal(64), normal(5, 64, 1, 1)
    dead = np.arange(64) % 7 > 0
    first[dead], bias[dead] = 0, 1e-39
    second[:, dead] *= np.float32(1e-38)
    return first, bias, second


def channels_between(x, first, bias, second, activation=phi.gelu):
    def network(x):
        between = activation(phi.conv2d(x, first, paddings=1) + bias[:, None, None])
        return phi.conv2d(between, second)

    program = phi.capture(network, x)
    with phi.profile() as profile:
        (result,) = program.run({program.inputs[0].name: x}).values()
    np.testing.assert_allclose(result, network(phi.Tensor(x)), rtol=1e-4, atol=1e-4)
    outputs = next(row.outputs for row in profile.cost.rows if row.op == "conv2d")
    return int(outputs.split(", ")[1])


@pytest.mark.parametrize("odd", [1, np.inf, np.nan])
def test_they_go_and_an_infinity_still_becomes_nan(normal, weights, odd):
    x = normal(2, 4, 6, 6)
    x[0, 1, 2, 3] = odd
    first, bias, second = weights
    assert channels_between(x, abs(first), bias, abs(second), phi.relu) == 16
    assert channels_between(x, first, bias, second) == 16


@pytest.mark.parametrize("reason", ["a late tap", "a bias", "an infinite weight", "sigmoid"])
def test_a_channel_that_adds_something_stays(normal, weights, reason):
    first, bias, second = weights
    if reason == "a late tap":
        first[:, -1, -1, -1] = 1e-30
    elif reason == "a bias":
        bias[:] = 1
    elif reason == "an infinite weight":
        bias[:], second[0] = 0, np.inf
    activation = phi.sigmoid if reason == "sigmoid" else phi.gelu
    assert channels_between(normal(1, 4, 6, 6), first, bias, second, activation) == 64
