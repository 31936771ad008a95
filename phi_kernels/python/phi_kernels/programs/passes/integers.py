"""Turns float steps between dequantize and quantize into integer ones.

A product of dequantized operands becomes an integer product with a float result. That takes in the
bias and the activation that follow it, and at last the quantize step, with any residual before it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels.ir.sizes import same
from phi_kernels.ir.steps import Step, Value
from phi_kernels.programs.passes import convolution
from phi_kernels.programs.passes.dequantized import (
    Dequantized,
    dequantized,
    grid_of,
    look_up_first,
    on_one_grid,
)
from phi_kernels.programs.passes.matching import are_constant, as_fused_activation, either_order
from phi_kernels.programs.schedule import Schedule

Array = NDArray[Any]

_PRODUCTS = ("quantized_matmul", "quantized_conv")
_CONVOLUTIONS = ("conv1d", "conv2d", "conv3d", "depthwise_conv2d")
_WINDOW = ("strides", "paddings", "padding_algorithm", "dilations", "groups", "data_format")
_POOL = (
    "kernel_size", "strides", "paddings", "ceil_mode", "exclusive", "data_format", "global_pooling",
    "adaptive", "padding_algorithm",
)  # fmt: skip
# Rounding keeps their order, so they cost an integer kernel nothing.
_CLAMPS = ("relu", "relu6", "clip")


def fuse(schedule: Schedule, step: Step) -> Value | None:
    if step.op == "quantize_affine":
        return _fuse_quantize(schedule, step)
    if step.out.dtype != np.float32:
        return None
    if step.op in _CONVOLUTIONS:
        return _integer_convolution(schedule, step)
    if step.op == "matmul":
        return _integer_matmul(schedule, step)
    if step.op == "multiply":
        return _with_scale(schedule, step)
    if step.op == "add":
        return _with_bias(schedule, step)
    if step.op == "batch_norm":
        return _with_norm(schedule, step)
    product = _open_product(schedule, step.inputs[0]) if step.inputs else None
    if product and (activation := as_fused_activation(step)):
        return _changed(schedule, product, activation, step)
    return look_up_first(schedule, step)


def _integer_convolution(schedule: Schedule, conv: Step) -> Value | None:
    x, weight = dequantized(conv[0]), dequantized(conv[1])
    if not (x and weight and x.axis is None and weight.axis in (None, 0)):
        return None
    fused = ("ResidualData", "fuse_activation", "fuse_relu", "fuse_relu_before_depthwise_conv")
    if any(conv[name] for name in fused):
        return None
    return schedule.emit(
        "quantized_conv",
        **x.named(schedule, "x") | weight.named(schedule, "weight"),
        bias=conv["Bias"],
        **{name: conv[name] for name in _WINDOW},
        replaces=[conv],
    )


def _integer_matmul(schedule: Schedule, matmul: Step) -> Value | None:
    """Only by constant weights: packing any others on each run would cost what it saves."""
    x, weight = dequantized(matmul[0]), dequantized(matmul[1])
    if not (x and weight and weight.source.is_constant and matmul[1].ndim == 2):
        return None
    columns = 0 if matmul["transpose_y"] else 1
    if matmul["transpose_x"] or x.axis is not None or weight.axis not in (None, columns):
        return None
    arguments = x.named(schedule, "x") | weight.named(schedule, "weight")
    if matmul["transpose_y"]:
        arguments["weight"] = schedule.emit("transpose", arguments["weight"], [1, 0])
    return schedule.emit("quantized_matmul", **arguments, replaces=[matmul])


def _changed(schedule: Schedule, product: Step, changes: dict[str, Any], *parts: Step) -> Value:
    return schedule.emit(product.op, **product.args | changes, replaces=[product, *parts])


def _open_product(schedule: Schedule, value: Value) -> Step | None:
    """The integer product that makes `value`, if nothing comes after its bias."""
    product = schedule.sole_producer(value, *_PRODUCTS)
    if product is None or product["weight_scale"] is None:
        return None
    is_closed = product["fuse_activation"] or product["residual"] or product["product_scale"]
    return None if is_closed else product


def _channel_axis(product: Step) -> int | None:
    if product.op == "quantized_conv":
        return convolution.channel_axis(product)
    return product.out.ndim - 1 if product["weight"].ndim > 1 else None


def _is_per_channel(other: Value, product: Step) -> bool:
    sizes, axis = [1] * (product.out.ndim - other.ndim) + list(other.shape), _channel_axis(product)
    if len(sizes) != product.out.ndim or axis is None:
        return False
    if same([sizes[axis]], [product.out.shape[axis]]):
        sizes[axis] = 1
    return same(sizes, [1] * len(sizes))


def _with_scale(schedule: Schedule, multiply: Step) -> Value | None:
    """Dynamic quantization casts the sums to float, and multiplies them by a computed scale."""
    for sums, scale in either_order(multiply):
        cast = schedule.sole_producer(sums, "cast")
        product = cast and schedule.sole_producer(cast[0], *_PRODUCTS)
        if cast and product and not product["weight_scale"] and _is_per_channel(scale, product):
            vector = schedule.emit("reshape", scale, [scale.size]) if scale.ndim > 1 else scale
            return _changed(schedule, product, {"weight_scale": vector}, cast, multiply)
    return None


def _with_bias(schedule: Schedule, add: Step) -> Value | None:
    for value, term in either_order(add):
        product = _open_product(schedule, value)
        if product and _is_per_channel(term, product) and are_constant(term, product["bias"]):
            channels = value.shape[_channel_axis(product) or 0]
            bias = schedule.builder.fold(_new_bias, product["bias"], None, term, channels)
            return _changed(schedule, product, {"bias": bias}, add)
    return None


def _with_norm(schedule: Schedule, norm: Step) -> Value | None:
    product = _open_product(schedule, norm[0])
    if product is None or _channel_axis(product) != convolution.channel_axis(norm):
        return None
    if not are_constant(product["weight_scale"], product["bias"]):
        return None
    if not (affine := convolution.norm_as_affine(schedule, norm)):
        return None
    factor, term = affine
    fold, read = schedule.builder.fold, schedule.builder.read
    scale = fold(_new_scale, product["weight_scale"], factor)
    if not np.isfinite(read(scale)).all():
        return None
    bias = fold(_new_bias, product["bias"], factor, term, factor.size)
    return _changed(schedule, product, {"weight_scale": scale, "bias": bias}, norm)


def _new_scale(scale: Array, factor: Array) -> Array:
    return np.asarray(scale.ravel() * factor, np.float32)


def _new_bias(bias: Array | None, factor: Array | None, term: Array, channels: int) -> Array:
    total = np.zeros(channels) + term.ravel()
    return np.asarray(total if bias is None else total + bias * (1 if factor is None else factor))


def _fuse_quantize(schedule: Schedule, quantize: Step) -> Value | None:
    grid = grid_of(quantize.out, quantize["scale"], quantize["zero_point"])
    if grid is None or quantize[0].dtype != np.float32:
        return None
    out = {"out_scale": quantize["scale"], "out_zero_point": quantize["zero_point"]}
    value, parts = quantize[0], [quantize]
    if product := schedule.sole_producer(value, *_PRODUCTS):
        is_cheap = not product["fuse_activation"] or product["fuse_activation"] in _CLAMPS
        return _changed(schedule, product, out, quantize) if is_cheap else None
    pool = schedule.sole_producer(value, "pool2d")
    if pool and pool["pooling_type"] == "avg" and (x := on_one_grid(pool[0])):
        arguments = x.named(schedule, "x") | {name: pool[name] for name in _POOL}
        return schedule.emit("quantized_pool2d", **arguments | out, replaces=[pool, quantize])
    clamp = schedule.sole_producer(value, *_CLAMPS)
    if clamp and (activation := as_fused_activation(clamp)):
        value, parts, out = clamp[0], [clamp, quantize], out | activation

    def regridded(x: Dequantized) -> Value:
        if x.grid == grid and len(parts) == 1:
            return x.emit(schedule)
        return schedule.emit("quantized_add", **x.named(schedule, "x") | out, replaces=parts)

    if x := on_one_grid(value):
        return regridded(x)
    if concat := schedule.sole_producer(value, "concat"):
        members = [found for each in concat[0] if (found := on_one_grid(each))]
        if len(members) == len(concat[0]):
            return schedule.emit("concat", [*map(regridded, members)], concat["axis"])
    add = schedule.sole_producer(value, "add")
    if add and same(add[0].shape, add[1].shape):
        return _integer_sum(schedule, add, out, parts)
    return None


def _integer_sum(
    schedule: Schedule, add: Step, out: dict[str, Any], parts: list[Step]
) -> Value | None:
    for value, other in either_order(add):
        found = _product_behind(schedule, value)
        if found and (residual := on_one_grid(other)):
            product, rounding = found
            changes = rounding | residual.named(schedule, "residual") | out
            return _changed(schedule, product, changes, add, *parts)
    x, y = on_one_grid(add[0]), on_one_grid(add[1])
    if not (x and y):
        return None
    arguments = x.named(schedule, "x") | y.named(schedule, "y") | out
    return schedule.emit("quantized_add", **arguments, replaces=[add, *parts])


def _product_behind(schedule: Schedule, value: Value) -> tuple[Step, dict[str, Any]] | None:
    """A product that can take a residual, and how it keeps any rounding that lay between."""
    if product := _open_product(schedule, value):
        return product, {}
    step = schedule.sole_producer(value, "dequantize_affine")
    product = step and _open_product(schedule, step[0])
    if not (step and product):
        return None
    scale, zero_point = product["out_scale"], product["out_zero_point"]
    grid = grid_of(step[0], scale, zero_point)
    if grid is None or grid != grid_of(step[0], step["scale"], step["zero_point"]):
        return None
    return product, {"product_scale": scale, "product_zero_point": zero_point}
