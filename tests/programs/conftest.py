import numpy as np
import pytest

import phi_kernels as phi


@pytest.fixture
def small_network(normal):
    """A function with a convolution, a residual, a pool and a linear layer; and its program."""
    w1, w2, linear, bias = normal(8, 3, 3, 3), normal(8, 8, 3, 3) / 8, normal(8, 5), normal(5)
    statistics = normal(8), np.abs(normal(8)) + 0.5, normal(8), normal(8)

    def network(x):
        y = phi.relu(phi.batch_norm(phi.conv2d(x, w1, paddings=1), *statistics, is_test=True).out)
        y = phi.relu(phi.conv2d(y, w2, paddings=1) + y)
        pooled = phi.pool2d(y, pooling_type="avg", global_pooling=True)
        return {"logits": phi.reshape(pooled, [-1, 8]) @ linear + bias}

    return network, phi.capture(network, normal(2, 3, 8, 8), dynamic={"x": [0, 2, 3]})
