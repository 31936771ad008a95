"""fc, fused_matmul, fused_conv2d and fused_conv3d."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from phi_kernels.conformance import FLOATS, Arguments, Array, Draw, reference
from phi_kernels.conformance.families import conv, low_precision, matmul
from phi_kernels.conformance.families.epilogue import ACTIVATIONS, activate, spoil

_PADDING = 4
# Near zero, sqrt would magnify a rounding error beyond any tolerance.
_ACTIVATIONS = [name for name in ACTIVATIONS if name != "sqrt"]


def _draw_activation(draw: Draw) -> Arguments:
    if not draw.extras or not draw.chance(0.5):
        return {}
    parameters = {"fuse_alpha": 0.25, "fuse_beta": 2.0} if draw.chance(0.4) else {}
    return {"fuse_activation": draw.pick(_ACTIVATIONS), **parameters}


def _draw_fc(draw: Draw) -> Arguments:
    rows, inner, columns = draw.shape(1, 2), draw.shape(1, 2), draw.size()
    padding = _PADDING * draw.chance(0.2)
    depth, bias = math.prod(inner), draw.tensor([1] * draw.chance(0.3) + [columns])
    call = {
        "input": draw.tensor(rows + inner),
        "w": draw.tensor([depth + padding, columns + padding], scale=max(depth, 1) ** -0.5),
        "bias": None if draw.chance(0.2) else spoil(draw, bias),
        "in_num_col_dims": len(rows),
        "padding_weights": bool(padding),
    }
    if draw.chance(0.5):
        return {**call, "activation_type": draw.pick(["relu", "relu", *_ACTIVATIONS])}
    return {**call, **_draw_activation(draw)}


def _fc_operands(call: Arguments) -> tuple[Array, Array]:
    x, w, padding = call["input"], call["w"], _PADDING * call["padding_weights"]
    w = w[: w.shape[0] - padding, : w.shape[1] - padding]
    return x.reshape([*x.shape[: call["in_num_col_dims"]], w.shape[0]]), w


def _with_activation_type(call: Arguments) -> Arguments:
    return {**call, "fuse_activation": call.get("fuse_activation") or call["activation_type"]}


def _finish_fc(product: Array, call: Arguments) -> Array:
    bias = 0 if call["bias"] is None else call["bias"].ravel()
    return activate(product + bias, _with_activation_type(call))


def _fc_in_paddle(paddle: Any, call: Arguments) -> Any:
    names = ("in_num_col_dims", "activation_type", "padding_weights")
    attributes = (item for name in names for item in (name, call[name]))
    return paddle._legacy_C_ops.fc(call["input"], call["w"], call["bias"], *attributes)


def _fc_differs(call: Arguments) -> str | None:
    if not call["input"].size:
        return "Paddle's fc leaves an empty sum unwritten"
    plain = call["activation_type"] in ("", "relu")
    plain = plain and (call["bias"] is not None or not call["activation_type"])
    return None if plain else "Paddle's CPU kernel has only relu with a bias"


@reference(
    "fc",
    _draw_fc,
    dtypes=FLOATS,
    terms=lambda call: len(call["w"]),
    paddle=_fc_in_paddle,
    differs=_fc_differs,
)
def fc(**call: Any) -> Array:
    return _finish_fc(np.matmul(*_fc_operands(call)), call)


def _draw_fused_matmul(draw: Draw) -> Arguments:
    plain = matmul.draw_matmul(draw)
    shape = list(matmul.matmul(**{**plain, "x": plain["x"] != 0, "y": plain["y"] != 0}).shape)
    call: Arguments = {"trans_x": plain["transpose_x"], "trans_y": plain["transpose_y"]}
    for name in "xy":
        operand = plain[name]
        if draw.chance(0.3):
            perm = call[f"fused_transpose_{name}"] = draw.permutation(operand.ndim)
            operand = operand.transpose(np.argsort(perm))
        if operand.size and draw.chance(0.3):
            call[f"fused_reshape_{name}"] = [0, *operand.shape[1:-1], -1][-operand.ndim :]
            operand = operand.reshape(len(operand), -1)
        call[name] = np.ascontiguousarray(operand)
    if shape and draw.chance(0.3):
        call["fused_transpose_out"] = draw.permutation(len(shape))
    if math.prod(shape) and draw.chance(0.3):
        call["fused_reshape_out"] = [0, -1] if shape else [-1]
    residual = spoil(draw, draw.tensor(draw.broadcastable(shape)))
    return {
        **call,
        "residual_data": residual if draw.chance(0.5) else None,
        "matmul_alpha": draw.pick((1.0, 0.125, -0.5)),
        "fused_output_scale": draw.pick((1.0, 1.0, -0.5)),
        **_draw_activation(draw),
    }


def _reshape(x: Any, shape: list[int]) -> Any:
    return x.reshape([size or x.shape[axis] for axis, size in enumerate(shape)]) if shape else x


def _transpose(x: Any, perm: list[int]) -> Any:
    return x.transpose(perm) if perm else x


def _operands(call: Arguments) -> list[Any]:
    """x and y as matmul takes them, without transpose flags."""
    operands = []
    for name in "xy":
        x = _reshape(call[name], call[f"fused_reshape_{name}"])
        x = _transpose(x, call[f"fused_transpose_{name}"])
        swapped = [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]
        operands.append(x.transpose(swapped) if call[f"trans_{name}"] and x.ndim > 1 else x)
    return operands


def _finish_matmul(product: Any, call: Arguments) -> Any:
    residual = 0 if call["residual_data"] is None else call["residual_data"]
    out = activate(product + residual, call) * call["fused_output_scale"]
    return _reshape(_transpose(out, call["fused_transpose_out"]), call["fused_reshape_out"])


def _matmul_in_paddle(paddle: Any, call: Arguments) -> Any:
    """Paddle has this kernel only inside programs that its oneDNN passes have rewritten."""
    return _finish_matmul(paddle.matmul(*_operands(call)) * call["matmul_alpha"], call)


@reference(
    "fused_matmul",
    _draw_fused_matmul,
    dtypes=FLOATS,
    terms=lambda call: _operands(call)[0].shape[-1],
    paddle=_matmul_in_paddle,
)
def fused_matmul(**call: Any) -> Array:
    return np.asarray(_finish_matmul(np.matmul(*_operands(call)) * call["matmul_alpha"], call))


def _as_inputs(draw: Draw, call: Arguments) -> Arguments:
    bias, residual = call.pop("Bias", None), call.pop("ResidualData", None)
    announced = residual is not None and draw.chance(0.5)
    return {**call, "bias": bias, "residual_param": residual, "fuse_residual_connection": announced}


def _with_extras(compute: Callable[..., Array]) -> Callable[..., Array]:
    return lambda **call: compute(**call, Bias=call["bias"], ResidualData=call["residual_param"])


def _conv_in_paddle(paddle: Any, call: Arguments) -> Any:
    """Paddle has this kernel only inside programs that its oneDNN passes have rewritten."""
    rank = call["input"].ndim - 2
    last = ["dilations", "groups"] if rank == 2 else ["groups", "dilations"]
    names = ["input", "filter", "strides", "paddings", "padding_algorithm", *last, "data_format"]
    out = getattr(paddle._C_ops, f"conv{rank}d")(*(call[name] for name in names))
    if call["bias"] is not None:
        out = out + call["bias"].reshape([-1] + [1] * rank * (call["data_format"][1] == "C"))
    return out if call["residual_param"] is None else out + call["residual_param"]


def _draw_fused_conv(draw: Draw, rank: int) -> Arguments:
    call = conv.draw_conv(draw, rank)
    if not draw.extras:
        shape = conv.correlate(
            np.zeros(call["input"].shape), np.zeros(call["filter"].shape), call
        ).shape
        call["Bias"] = draw.tensor([len(call["filter"])]) if draw.chance(0.7) else None
        call["ResidualData"] = draw.tensor(shape) if draw.chance(0.4) else None
    return _as_inputs(draw, call)


for _rank in (2, 3):
    reference(
        f"fused_conv{_rank}d",
        partial(_draw_fused_conv, rank=_rank),
        dtypes=FLOATS,
        terms=conv.terms,
        paddle=_conv_in_paddle,
    )(_with_extras(conv.conv))


def _as_floats(draw: Draw, call: Arguments, name: str) -> None:
    if call[name] is not None:
        call[name] = draw.tensor(call[name].shape, dtype="float32")


def _int8_product(x: Array, y: Array, call: Arguments, alpha: float = 1) -> Array:
    x = low_precision.quantized(x, call.get("Scale_in", 1.0))
    y = low_precision.quantized(y, call.get("Scale_weights", 1.0))
    return np.asarray(x @ y * alpha / low_precision.divisors(call).squeeze())


def _store(values: Array, call: Arguments) -> Array:
    unsigned = call.get("fuse_activation") in ("relu", "relu6") and not call.get("fuse_alpha")
    return low_precision.stored(values, call, "uint8" if unsigned else "int8")


def _draw_int8_fc(draw: Draw) -> Arguments:
    call = _draw_fc(draw)
    _as_floats(draw, call, "bias")
    return low_precision.quantize_call(draw, call, ("input", "w"), _fc_operands(call)[1].shape[1])


def _int8_fc(**call: Any) -> Array:
    values = _finish_fc(_int8_product(*_fc_operands(call), call), call)
    return _store(values, _with_activation_type(call))


def _draw_int8_matmul(draw: Draw) -> Arguments:
    call = _draw_fused_matmul(draw)
    _as_floats(draw, call, "residual_data")
    lists: Arguments = {
        f"fused_{step}_{name}": [] for step in ("reshape", "transpose") for name in "xy"
    }
    y = _operands({**lists, **call})[1]
    call = low_precision.quantize_call(draw, call, ("x", "y"), y.shape[-1] if y.ndim > 1 else 1)
    return call if call.get("force_fp32_output") else {**call, "fused_output_scale": 1.0}


def _int8_matmul(**call: Any) -> Array:
    x, y = _operands(call)
    if call["residual_data"] is not None:
        call["residual_data"] = call["residual_data"] / call.get("Scale_in_eltwise", 1.0)
    product = _int8_product(x, y, call, call["matmul_alpha"])
    return _store(np.asarray(_finish_matmul(product, call)), call)


def _draw_int8_conv(draw: Draw) -> Arguments:
    return _as_inputs(draw, low_precision.draw_int8_conv(draw, depthwise=False))


low_precision.add_int8("fc", _draw_int8_fc, _int8_fc, of_floats=True)
low_precision.add_int8("fused_matmul", _draw_int8_matmul, _int8_matmul, of_floats=True)
low_precision.add_int8(
    "fused_conv2d", _draw_int8_conv, _with_extras(low_precision.int8_conv), of_floats=True
)
for _op in ("fc", "fused_matmul", "fused_conv2d", "fused_conv3d"):
    low_precision.add_bfloat16(_op, takes_force_fp32=True)
