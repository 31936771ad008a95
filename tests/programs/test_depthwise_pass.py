"""A pointwise and a depthwise convolution are joined only where that is right, and pays."""

import numpy as np
import pytest

import phi_kernels as phi

pytestmark = pytest.mark.skipif("onednn" not in phi.backends(), reason="the pass is for onednn")

FUSED, APART = ["pointwise_depthwise_conv2d"], ["conv2d", "conv2d"]


@pytest.fixture
def steps(normal):
    def steps(first=(), second=(), side=64, window=1, multiplier=1, keeps_wide=False):
        w1, w2 = normal(40, 6, window, window) / 3, normal(40 * multiplier, 1, 3, 3) / 3
        b1, b2 = normal(40), normal(40 * multiplier)
        first, second = dict(first), dict(second)
        x = normal(1, side, side, 6)
        x = x if first.get("data_format") == "NHWC" else x.transpose(0, 3, 1, 2)

        def block(x):
            wide = phi.clip(phi.conv2d(x, w1, Bias=b1, **first), 0, 6)
            out = phi.conv2d(wide, w2, paddings=1, groups=40, Bias=b2, **second)
            return {"out": out, "wide": wide} if keeps_wide else {"out": out}

        program = phi.capture(block, x)
        for _ in range(2):
            found = program.run({"x": x})["out"]
            np.testing.assert_allclose(found, block(x)["out"], rtol=0, atol=1e-4)
        return [step.op for step in program.explain({"x": x}).steps]

    return steps


def test_a_large_block_is_one_step(steps):
    assert steps() == FUSED
    assert steps(second=dict(strides=2, fuse_activation="hard_swish")) == FUSED
    assert steps(first=dict(data_format="NHWC"), second=dict(data_format="NHWC")) == FUSED


@pytest.mark.parametrize(
    "change",
    [
        dict(side=8),
        dict(window=3),
        dict(multiplier=2),
        dict(keeps_wide=True),
        dict(first=dict(paddings=1)),
        dict(first=dict(strides=2), side=128),
        dict(first=dict(conv_algorithm="onednn")),
        dict(second=dict(dilations=2)),
        dict(second=dict(fuse_activation="relu", fuse_alpha=0.5)),
        dict(second=dict(fuse_activation="tanh")),
    ],
    ids=str,
)
def test_near_misses_stay_apart(steps, change):
    assert steps(**change) == APART
