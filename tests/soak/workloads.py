"""Calls of every kind, whose right answers come from the `cpu` backend in float64."""

import contextlib
import gc
import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import phi_kernels as phi

MIB = 1 << 20


def resident_mib():
    gc.collect()
    with open("/proc/self/statm") as pages:
        return int(pages.read().split()[1]) * os.sysconf("SC_PAGESIZE") / MIB


def thread_count():
    return len(os.listdir("/proc/self/task"))


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


class Job(NamedTuple):
    name: str
    call: Callable
    scope: contextlib.AbstractContextManager
    expected: np.ndarray

    def check(self):
        with self.scope:
            found = self.call().numpy()
        assert found.shape == self.expected.shape, self.name
        assert np.abs(found - self.expected).max() < 2e-3, self.name


def job(name, function, *arrays, scope=None, call=None):
    scope = scope or contextlib.nullcontext()
    with scope, phi.backend("cpu"):
        expected = function(*(np.asarray(array, np.float64) for array in arrays))
    call = call or (lambda: function(*arrays))
    return Job(name, call, scope, expected.numpy().astype(np.float32))


def network(x, w, v):
    y = phi.relu(phi.conv2d(x, w, paddings=1))
    y = phi.pool2d(y + phi.conv2d(y, v), 2)
    return phi.softmax(y, axis=1)


def network_program(w, v):
    example = np.ones((1, w.shape[1], 8, 8), np.float32)
    return phi.capture(lambda x: network(x, w, v), example, dynamic={"x": [0, 2, 3]})


def loss_gradient(x, w):
    return phi.grad(lambda w: phi.mean(phi.tanh(phi.conv2d(x, w, paddings=1))) * 50)(w)


def jobs_of_sides(sides, channels=16):
    """Each result depends on the job's extras, so one that reached another thread would show."""
    rng = np.random.default_rng(0)
    w = phi.constant(normal(rng, channels, channels, 3, 3) / 12)
    v = phi.constant(normal(rng, channels, channels, 1, 1) / 4)
    depthwise, matrix = phi.constant(normal(rng, channels, 1, 3, 3)), normal(rng, 24, 24) / 5
    program, packed = network_program(w.numpy(), v.numpy()), phi.constant(matrix)
    jobs = []

    def conv(x, w):
        return phi.conv2d(x, w, paddings=1)

    for side in sides:
        x, rows = normal(rng, 1, channels, side, side + 1), normal(rng, side * side, 24)
        for activation, algorithm in [
            ("relu", "winograd4"),
            ("tanh", "winograd2"),
            ("sigmoid", "direct"),
            ("", "onednn"),
        ]:
            extras = phi.extra_attrs(fuse_activation=activation, conv_algorithm=algorithm)
            jobs.append(job(f"{algorithm} at {side}", conv, x, w, scope=extras))
        on_cpu, heads = phi.backend("cpu"), rows.reshape(1, side, side, 24)
        jobs += [
            job(f"{name} at {side}", *arguments, **options)
            for name, options, *arguments in [
                ("conv of an array", {}, conv, x, w.numpy().copy()),
                ("depthwise", {}, lambda x, w: phi.conv2d(x, w, groups=channels), x, depthwise),
                ("pool", {}, lambda x: phi.pool2d(x, 2, pooling_type="avg"), x),
                ("pool on cpu", {"scope": on_cpu}, lambda x: phi.pool2d(x, 2), x),
                ("softmax", {}, phi.softmax, rows),
                ("softmax on cpu", {"scope": on_cpu}, phi.softmax, rows),
                ("matmul", {}, phi.matmul, rows, matrix),
                ("matmul by a constant", {}, phi.matmul, rows, packed),
                ("add", {}, phi.add, x, x[:, :, :1]),
                ("sum", {}, lambda x: phi.sum(x, axis=1), x),
                ("attention", {}, phi.attention, heads, heads, heads),
                ("gradient", {}, loss_gradient, x, w),
                ("program", {"call": lambda x=x: program.run({"x": x})["out"]}, network, x, w, v),
            ]
        ]
    return jobs
