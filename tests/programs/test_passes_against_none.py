"""Seeded random graphs give the same results with every pass as with none.

Each graph chains a few of the patterns that the passes look for. Its inputs are plain, or hold NaN
and infinities. Those must come out in the same places. A finite result may be no further from the
float64 one than the result without passes is, give or take rounding.
"""

import functools
import math
import random
from collections import Counter

import ml_dtypes
import numpy as np
import pytest

import phi_kernels as phi
from phi_kernels.programs.passes import PASSES

SIDE = 4  # of every axis, so that a pass that takes the wrong axis still gets a valid shape
SHAPE = [SIDE] * 4
DTYPES = [np.float32, np.float16, np.float32, np.float16, ml_dtypes.bfloat16]


class Patterns:
    """Each takes and gives a tensor of SHAPE. Constants are rounded to `stored`."""

    def __init__(self, seed, stored, dtype):
        self.rng, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.stored, self.dtype = stored, dtype

    def cast(self, values):
        return np.asarray(values).astype(self.stored).astype(self.dtype)

    def weights(self, *shape, scale=1.0):
        return self.cast(self.numbers.standard_normal(shape) * scale)

    def activation(self, x):
        choices = [
            *(phi.relu, phi.relu6, phi.sigmoid, phi.tanh, phi.silu, phi.hardswish, phi.gelu),
            *(self.gelu, self.swish, phi.hardsigmoid),
            lambda x: phi.gelu(x, True),
            lambda x: phi.clip(x, -0.5, 2),
            lambda x: phi.leaky_relu(x, self.rng.choice([0.125, 0])),
        ]
        return self.rng.choice(choices)(x)

    def gelu(self, x, _=None):
        if self.rng.random() < 0.5:
            return x * self.cast(0.5) * (phi.erf(x * math.sqrt(0.5)) + 1)
        return x * 0.5 * (phi.tanh((x + phi.pow(x, 3) * 0.044715) * math.sqrt(2 / math.pi)) + 1)

    def swish(self, x, _=None):
        return x * phi.sigmoid(x) if self.rng.random() < 0.5 else x * phi.clip(x + 3, 0, 6) / 6

    def convolution(self, x, other):
        """Of any kind, and then some of what it can take in."""
        rank, groups = self.rng.choice([1, 2, 2, 2, 3]), self.rng.choice([1, 1, 2, SIDE])
        shape = [SIDE, SIDE, *{1: [SIDE**2], 2: [SIDE, SIDE], 3: [2, 2, SIDE]}[rank]]
        op = getattr(phi, f"conv{rank}d")
        if rank == 2 and self.rng.random() < 0.4:
            op = phi.depthwise_conv2d if groups == SIDE else phi.conv2d_transpose
        # Small weights, and then a small factor: together they leave float16's range.
        size, window = self.rng.choice([0.3, 0.3, 0.01]), self.rng.choice([1, 3])
        w = self.weights(SIDE, SIDE // groups, *[window] * rank, scale=size)
        bias = self.weights(SIDE, scale=size) if self.rng.random() < 0.5 else None
        y = op(phi.reshape(x, shape), w, paddings=window // 2, groups=groups, Bias=bias)
        per_channel = [SIDE, *[1] * rank]
        if self.rng.random() < 0.3:
            y = y * self.weights(*per_channel, scale=self.rng.choice([1, 1e-4]))
        elif self.rng.random() < 0.3:
            y = y * self.cast(self.rng.choice([0, 0.25, -2]))
        if rank == 2 and self.rng.random() < 0.4:
            mean, scale, shift = (self.weights(SIDE) for _ in range(3))
            variance = self.cast(self.numbers.uniform(0.5, 2, SIDE))
            y = phi.batch_norm(y, mean, variance, scale, shift, is_test=True).out
        if self.rng.random() < 0.3:
            y = y + self.weights(*per_channel)
        if self.rng.random() < 0.3:
            y = y + phi.reshape(other, shape)
        return phi.reshape(self.activation(y) if self.rng.random() < 0.7 else y, SHAPE)

    def linear(self, x, _):
        w = self.weights(SIDE, SIDE, scale=0.5)
        y = phi.matmul(x, w, *self.rng.choices([False, True], k=2)) + self.weights(SIDE)
        return self.activation(y) if self.rng.random() < 0.8 else y

    def layer_norm(self, x, _):
        # The noise keeps the variance from 0, where any rounding would be magnified.
        x, axes = x + self.weights(*SHAPE), self.rng.choice([[2, 3], [1, 2, 3]])
        centred = x - phi.mean(x, axes, True)
        y = centred / phi.sqrt(phi.mean(centred * centred, axes, True) + 2**-10)
        return y * self.weights(*SHAPE[axes[0] :]) + self.weights(*SHAPE[axes[0] :])

    def attention(self, x, other):
        scores = phi.matmul(x * 0.5, other, transpose_y=self.rng.random() < 0.5) * 0.5
        if self.rng.random() < 0.6:
            hidden = np.triu(np.ones((SIDE, SIDE), bool), self.rng.choice([0, 1, 1]))
            scores = scores + self.cast(np.where(hidden, -np.inf, 0))
        p = phi.softmax(scores)
        return (phi.where(phi.isnan(p), 0, p) if self.rng.random() < 0.5 else p) @ other

    def rms_norm(self, x, other):
        x = x + other + self.weights(*SHAPE)
        return x * phi.rsqrt(phi.mean(x * x, [3], True) + 2**-10) * self.weights(SIDE)

    def gate(self, x, other):
        return self.rng.choice([phi.silu, phi.gelu])(x) * other

    def rotary_heads(self, x, _):
        def heads(rows):
            y = phi.reshape(rows @ self.weights(SIDE**2, SIDE**2, scale=0.25), SHAPE)
            y = phi.transpose(y, [0, 2, 1, 3])
            turned = phi.concat([y[..., 2:] * -1, y[..., :2]], -1)
            return y * self.weights(SIDE, SIDE) + turned * self.weights(SIDE, SIDE)

        rows = phi.flatten(x, 2, 3)
        return heads(rows) - heads(rows)

    def channels_last(self, x, _):
        y = phi.conv2d(phi.transpose(x, [0, 3, 1, 2]), self.weights(SIDE, SIDE, 1, 1, scale=0.5))
        y = phi.pool2d(self.activation(y), 3, 1, 1, pooling_type=self.rng.choice(["max", "avg"]))
        return phi.transpose(y, [0, 2, 3, 1])

    def pruned(self, x, _):
        alive = self.numbers.random(40) < 0.3
        w = self.weights(40, SIDE, 3, 3, scale=0.2) * self.cast(alive[:, None, None, None])
        y = phi.conv2d(x, w, paddings=1, Bias=self.weights(40) * self.cast(alive))
        return phi.conv2d(self.activation(y), self.weights(SIDE, 40, 1, 1, scale=0.3))

    def idle(self, x, _):
        return phi.reshape(phi.flatten(x * 1, 2, 3), SHAPE) + self.rng.choice([0.0, -0.0])

    def separable(self, x):
        """Of an image that is large enough for the `depthwise` pass."""
        wide = phi.conv2d(x, self.weights(32, SIDE, 1, 1, scale=0.5))
        choices = [phi.relu, phi.relu6, phi.hardswish, phi.silu, phi.gelu]
        first, second = self.rng.choices(choices, k=2)
        w = self.weights(32, 1, 3, 3, scale=0.3)
        return second(phi.depthwise_conv2d(first(wide), w, paddings=1, groups=32))

    def chain(self, x):
        choices = [self.convolution] * 5 + [self.linear, self.layer_norm, self.attention]
        choices += [self.gelu, self.swish, self.channels_last, self.idle]
        choices += [self.rms_norm, self.gate, self.rotary_heads, self.pruned]
        tensors = [x]
        for _ in range(self.rng.choice([1, 1, 2, 3])):
            tensors.append(self.rng.choice(choices)(tensors[-1], self.rng.choice(tensors)))
        return tensors[-1]


def inputs_of(seed, shape, dtype):
    rng = np.random.default_rng(seed)
    plain = rng.standard_normal(shape).astype(dtype)
    yield plain
    for specials in [np.nan], [np.inf, -np.inf]:
        spoilt = plain.copy()
        spoilt.flat[rng.integers(plain.size, size=2)] = specials
        yield spoilt


def compare(seed, dtype):
    is_large = dtype is np.float32 and seed % 25 == 0
    shape = [1, SIDE, 64, 64] if is_large else SHAPE

    def network(x, computed=dtype):
        patterns = Patterns(seed, dtype, computed)
        return patterns.separable(x) if is_large else patterns.chain(x)

    graph = phi.capture(lambda x: network(x), np.ones(shape, dtype)).graph
    programs = [phi.Program(graph, optimize) for optimize in (True, False)]
    for x in inputs_of(seed, shape, dtype):
        fused, apart = (each.run({"x": x})["out"].numpy().astype(float) for each in programs)
        finite = np.isfinite(apart)
        np.testing.assert_array_equal(fused[~finite], apart[~finite], f"seed {seed}")
        exact = network(phi.Tensor(x.astype(float)), np.float64).numpy()[finite]
        errors = [np.abs(each[finite] - exact).max(initial=0) for each in (fused, apart)]
        limits = ml_dtypes.finfo(dtype)
        roundings = 16 if dtype is np.float32 else 1
        unit = float(limits.eps) * np.abs(exact).max(initial=0) + float(limits.smallest_subnormal)
        assert errors[0] <= 2 * errors[1] + roundings * unit, f"seed {seed}"


@pytest.fixture
def rewrites(monkeypatch):
    """Counts the steps at which each pass acts, by its name and the dtype."""
    counts = Counter()

    def counted(name, rule, schedule, step):
        steps_before = len(schedule.steps)
        value = rule(schedule, step)
        if value is not None or len(schedule.steps) > steps_before:
            counts[name, step.out.dtype.name] += 1
        return value

    for name, rule in PASSES.items():
        monkeypatch.setitem(PASSES, name, functools.partial(counted, name, rule))
    return counts


def test_all_passes_against_none(backend, rewrites):
    for seed in range(400):
        compare(seed, DTYPES[seed % len(DTYPES)])
    # test_integer_passes.py has the others.
    of_floats = PASSES.keys() - {"unsigned", "integers", "dequantize"}
    wanted = {(name, dtype) for name in of_floats for dtype in ("float32", "float16")}
    wanted -= {("depthwise", "float16"), ("dead_channels", "float16")}
    if backend != "onednn":
        wanted.remove(("depthwise", "float32"))
    assert not {each for each in wanted if rewrites[each] < 5}
