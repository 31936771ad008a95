"""fused_elementwise_* and fused_softplus."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from phi_kernels.conformance import Arguments, Array, Draw, reference
from phi_kernels.conformance.draw import is_float
from phi_kernels.conformance.families.activations import softplus
from phi_kernels.conformance.families.epilogue import ACTIVATIONS, activate
from phi_kernels.conformance.families.pointwise import away_from_zero, unary

_NOT_IN_EAGER_MODE = "Paddle runs it only in its inference predictor"


def _activation(draw: Draw) -> Arguments:
    call: Arguments = {"fuse_activation": draw.pick(["", *ACTIVATIONS]) if draw.chance(0.8) else ""}
    if draw.chance(0.5):
        call.update(fuse_alpha=draw.pick((-0.5, 0.125, 0.25)), fuse_beta=draw.pick((0.5, 2.0)))
    return call


def _activate(x: Array, call: Arguments) -> Array:
    name = call["fuse_activation"]
    given = call["fuse_alpha"] or call["fuse_beta"] or name == "leaky_relu"
    return activate(x, call if given else {"fuse_activation": name})


def _cases(draw: Draw) -> Arguments:
    shape, axis = draw.shape(), -1
    shapes = [draw.broadcastable(shape), draw.broadcastable(shape)]
    if draw.chance(0.4):
        axis = draw.integer(0, len(shape))
        shapes = [shape, shape[axis : draw.integer(axis, len(shape))]][:: draw.pick((1, -1))]
    added = draw.integer(0, 2)
    rank = max(map(len, shapes)) + added
    call = _activation(draw)
    x, y = draw.tensor(shapes[0]), away_from_zero(draw, draw.tensor(shapes[1]))
    return {
        "x": x,
        "y": y,
        "axis": axis,
        **call,
        "fused_output_scale": draw.pick((1.0, 0.5, -3.0)),
        "fused_unsqueeze2_axes": [
            at - rank * draw.chance(0.3) for at in draw.permutation(rank)[:added]
        ],
        # Powers of 2 scale without rounding, which sqrt would magnify after a cancellation.
        "scale_x": draw.pick((1.0, 2.0, 0.25)),
        "scale_y": draw.pick((1.0, 0.5, 4.0)),
        "scale_out": draw.pick((1.0, 0.75, 8.0)),
    }


def _register(op: str, function: Callable[[Array, Array], Array]) -> None:
    @reference(op, _cases, paddle=_NOT_IN_EAGER_MODE)
    def compute(x: Array, y: Array, axis: int, **call: Any) -> Array:
        def lined_up(own: Array, other: Array) -> Array:
            trailing = 0 if axis == -1 else max(other.ndim - own.ndim - axis, 0)
            return own.reshape(own.shape + (1,) * trailing).astype(float)

        result = function(lined_up(x, y) / call["scale_x"], lined_up(y, x) / call["scale_y"])
        result = _activate(result * call["scale_out"], call) * call["fused_output_scale"]
        if not is_float(x.dtype):
            limits = np.iinfo(x.dtype)
            result = np.clip(np.rint(np.nan_to_num(result)), limits.min, limits.max).astype(x.dtype)
        return np.expand_dims(result, tuple(call["fused_unsqueeze2_axes"]))


_register("fused_elementwise_add", np.add)
_register("fused_elementwise_sub", np.subtract)
_register("fused_elementwise_mul", np.multiply)
_register("fused_elementwise_div", np.divide)


def _softplus_cases(draw: Draw) -> Arguments:
    call = unary(wide=False, beta=(1.0, 0.5, 2.0), threshold=(20.0, 1.5))(draw)
    return {**call, **_activation(draw)}


@reference("fused_softplus", _softplus_cases, paddle=_NOT_IN_EAGER_MODE)
def fused_softplus(x: Array, beta: float, threshold: float, **call: Any) -> Array:
    return _activate(softplus(x, beta, threshold), call)
