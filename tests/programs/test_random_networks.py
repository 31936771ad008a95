"""Random networks of what the passes look for give their eager results, cold and warm."""

import math
import random

import numpy as np
import pytest

import phi_kernels as phi

SIDE = 4  # of every axis, so that a pass that takes the wrong axis still gets a valid shape


def layers(rng, weights):
    def constant():
        return weights(*rng.choice([(), (SIDE,), (SIDE, 1), (SIDE, 1, 1), (1, SIDE, 1, 1)]))

    def conv(x, y):
        op = rng.choice([phi.conv2d, phi.conv2d_transpose])
        groups, layout = rng.choice([1, 2]), rng.choice(["NCHW", "NCHW", "NHWC"])
        extras = {"Bias": weights(SIDE), "ResidualData": y, "fuse_activation": "tanh"}
        extras = {name: value for name, value in extras.items() if rng.random() < 0.25}
        w = weights(SIDE, SIDE // groups, 3, 3) / 4
        return op(x, w, paddings=1, groups=groups, data_format=layout, **extras)

    def batch_norm(x, y):
        statistics = weights(SIDE), weights(SIDE) ** 2 + 0.5, weights(SIDE), weights(SIDE)
        layout = rng.choice(["NCHW", "NHWC"])
        return phi.batch_norm(x, *statistics, is_test=True, data_format=layout).out

    def layer_norm(x, y):
        axes = rng.choice([[3], [2, 3], [1, 2, 3]])
        centred = x - phi.mean(x, axes, True)
        return centred / phi.sqrt(phi.mean(centred * centred, axes, True) + 1e-3)

    def attention(x, y):
        scores = phi.matmul(x, y, transpose_y=rng.random() < 0.5) * 0.3
        return phi.softmax(scores + constant() if rng.random() < 0.5 else scores) @ y

    return [
        *[conv] * 3,
        batch_norm,
        layer_norm,
        attention,
        lambda x, y: x + y,
        lambda x, y: x * phi.sigmoid(y),
        lambda x, y: phi.add(constant(), x),
        lambda x, y: x * constant(),
        lambda x, y: phi.relu(x),
        lambda x, y: phi.leaky_relu(x, 0.1),
        lambda x, y: 0.5 * x * (1 + phi.erf(x / math.sqrt(2))),
        lambda x, y: phi.matmul(x, weights(SIDE, SIDE) / 2, *rng.choices([False, True], k=2)),
        lambda x, y: x @ weights(SIDE, SIDE) + weights(SIDE),
        lambda x, y: phi.transpose(x, rng.choice([[0, 3, 1, 2], [0, 2, 3, 1]])),
        lambda x, y: phi.transpose(x, rng.choice([[0, 2, 1, 3], [0, 1, 3, 2]])),
        lambda x, y: phi.reshape(phi.flatten(x, 2, 3), [SIDE] * 4),
        lambda x, y: phi.pool2d(x, 3, 1, 1, pooling_type="avg"),
    ]


def network_of(seed):
    def network(x):
        rng, numbers = random.Random(seed), np.random.default_rng(seed)
        choices = layers(rng, lambda *shape: numbers.standard_normal(shape, np.float32))
        tensors = [x]
        for _ in range(8):
            last = tensors[-1] if rng.random() < 0.85 else rng.choice(tensors)
            tensors.append(rng.choice(choices)(last, rng.choice(tensors)))
        return tensors[-1], rng.choice(tensors)

    return network


@pytest.mark.parametrize("first_seed", [0, 60])
def test_random_networks(normal, first_seed):
    for seed in range(first_seed, first_seed + 60):
        network = network_of(seed)
        with phi.backend("cpu" if seed % 2 else "onednn"):
            program = phi.capture(network, normal(*[SIDE] * 4), check=False)
            for x in normal(3, *[SIDE] * 4):
                results = program.run({"x": x}).values()
                for found, wanted in zip(results, network(phi.Tensor(x)), strict=True):
                    bound = 1e-4 * max(np.abs(wanted).max(), 1)
                    assert np.abs(found.numpy() - wanted.numpy()).max() <= bound, seed
