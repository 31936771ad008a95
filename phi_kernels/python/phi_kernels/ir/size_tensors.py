"""Shape arithmetic, as exporters write it: small tensors whose elements are Sizes.

`Reshape(x, Concat(Gather(Shape(x), 0), -1))` is computed here, while planning, on arrays of
objects. So the reshape gets the batch size as an attribute, and no other step is left.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels import _native, _ops, registry
from phi_kernels.ir import sizes
from phi_kernels.ir.graph import leaves
from phi_kernels.ir.steps import Step, Value, signature

MAX_ELEMENTS = 64

Elements = NDArray[np.object_]

_MOVES = frozenset({
    "assign", "concat", "expand", "flatten", "flip", "gather", "reshape", "slice", "split",
    "split_with_num", "squeeze", "stack", "strided_slice", "tile", "transpose", "unsqueeze",
    "where",
})  # fmt: skip
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less_than": operator.lt,
    "less_equal": operator.le,
    "greater_than": operator.gt,
    "greater_equal": operator.ge,
}
_DIVISIONS: dict[str, Callable[[Any, Any], Any]] = {
    "divide": lambda a, b: a // b if (a < 0) == (b < 0) else -(-a // b),  # towards 0
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "maximum": sizes.maximum,
    "minimum": sizes.minimum,
}
# Below these, a dtype holds every whole number.
_LIMITS = {"int32": 2**31, "int64": 2**63, "float32": 2**24, "float64": 2**53}


def array_of(given: Any, shape: tuple[int, ...] | None = None) -> Elements:
    """Of one number, or a flat list. `numpy.array` would pin the Sizes."""
    if isinstance(given, np.ndarray):
        return given
    is_list = isinstance(given, (list, tuple))
    array = np.fromiter(given if is_list else [given], object)
    return array.reshape((array.shape if is_list else ()) if shape is None else shape)


def evaluate(step: Step) -> list[Elements] | None:
    """The elements of each result, if the step computes only with Sizes and small constants."""
    if step.sized_attributes or step.extras or all(value.sizes is None for value in step.inputs):
        return None
    known = {value: _elements(value) for value in step.inputs}
    if any(elements is None for elements in known.values()):
        return None
    if step.op in _MOVES:
        return _moved(step, known)
    given = [step.args.get(name) for name in signature(step.op).operands]
    operands: list[Any] = [known[value] for value in leaves(given, Value)]
    is_whole = all(isinstance(n, (int, sizes.Size)) for each in operands for n in each.flat)
    if not (is_whole and operands) or len({value.dtype for value in step.inputs}) > 1:
        return None
    result = _computed(step, operands)
    return None if result is None else [result]


def _elements(value: Value) -> Elements | None:
    if value.constant is None or value.size > MAX_ELEMENTS:
        return value.sizes
    numbers = value.constant.array.ravel().tolist()
    # -0.0 stays a float, so nothing is computed with it.
    whole = [
        int(n) if type(n) is float and n.is_integer() and repr(n) != "-0.0" else n for n in numbers
    ]
    return array_of(whole, value.shape)


def _moved(step: Step, known: dict[Value, Any]) -> list[Elements] | None:
    """Has the operator move a number for each element, which says where that element went."""
    indices = [step.args.get(name) for name in signature(step.op).own_dtype]
    if any(value.constant is None for value in leaves(indices, Value)):
        return None
    pool: list[Any] = []

    def numbered(value: Value) -> NDArray[np.int64]:
        pool.extend(known[value].flat)
        return np.arange(len(pool) - known[value].size, len(pool)).reshape(known[value].shape)

    arguments = step.args_with(numbered)
    for name in signature(step.op).own_dtype & step.args.keys():
        arguments[name] = step.args[name].constant.array
    shapes = leaves(registry.infer_meta(step.op, **arguments), registry.Meta)
    if any(math.prod(meta.shape) > MAX_ELEMENTS for meta in shapes):
        return None
    results = leaves(getattr(_ops, step.op)(**arguments), _native.Tensor)
    return [array_of([pool[i] for i in each.numpy().flat], each.shape) for each in results]


def _computed(step: Step, operands: list[Elements]) -> Elements | None:
    op, dtype = step.op, step.inputs[0].dtype
    if op in _COMPARISONS:
        return _each(_COMPARISONS[op], operands)
    if op == "cast":
        result, dtype = operands[0], np.dtype(step["dtype"])
    elif op in ("floor", "ceil", "round") and not step["decimals"]:
        result = operands[0]
    elif op in _DIVISIONS and dtype.kind == "i" and all(operands[1].flat):
        result = _each(_DIVISIONS[op], operands)
    elif op in _ARITHMETIC:
        result = _each(_ARITHMETIC[op], operands)
    elif op == "scale" and step["bias_after_scale"] and not (step["scale"] % 1 or step["bias"] % 1):
        result = _each(lambda n: n * int(step["scale"]) + int(step["bias"]), operands)
    elif op in ("sum", "prod") and operands[0].ndim == 1 and dtype == "int64" and not step["dtype"]:
        result = array_of((sum if op == "sum" else math.prod)(operands[0].tolist()))
    else:
        return None
    limit = _LIMITS.get(dtype.name)
    # A product of floats that is 0 has a sign.
    has_signed_zero = dtype.kind == "f" and op in ("multiply", "scale") and not all(result.flat)
    is_exact = (
        limit and all(-limit <= n < limit for n in result.ravel().tolist()) and not has_signed_zero
    )
    return result if is_exact else None


def _each(function: Callable[..., Any], operands: list[Elements]) -> Elements:
    broadcast = np.broadcast_arrays(*operands)
    results = list(map(function, *(each.flat for each in broadcast)))
    return array_of(results, broadcast[0].shape)
