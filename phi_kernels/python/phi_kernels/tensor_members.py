"""Gives Tensor the members that a NumPy user expects.

The package imports this, so it holds only the ways that must be quick. The rest is in
programs/numpy_members.py, which is loaded at its first use.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from phi_kernels import _ops
from phi_kernels._native import Tensor, is_captured, is_tracked
from phi_kernels.errors import ArgumentTypeError

Method = Callable[..., Any]

# While there is one, the index of any tensor may be captured.
open_captures: list[object] = []

_BY_UFUNC = {
    "pow": "power",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
}
_UNARY = {"abs": "absolute", "pos": "positive", "invert": "invert"}
_METHODS = """
    astype max mean min reshape sum transpose
    all any argmax argmin argsort clip cumprod cumsum dot flatten nonzero prod ravel repeat round
    squeeze std swapaxes take tobytes var
"""


@cache
def _rest() -> ModuleType:
    return import_module("phi_kernels.programs.numpy_members")


def _arithmetic(operator: Method, ufunc: str) -> tuple[Method, Method]:
    """The operator has the first try. Dtypes that it refuses are promoted as NumPy does."""

    def forward(x: Any, y: Any) -> Any:
        try:
            return operator(x, y)
        except ArgumentTypeError:
            if not _rest().can_promote(x, y):
                raise
        return _rest().call_ufunc(ufunc, x, y)

    def reflected(self: Tensor, other: Any) -> Any:
        # Dask leaves `lazy + tensor` to any type with __array_ufunc__, and it should stay lazy.
        if type(other) not in (float, int) and hasattr(other, "__dask_graph__"):
            return _rest().call_ufunc(ufunc, other, self)
        try:
            return operator(other, self)
        except ArgumentTypeError:
            if not _rest().can_promote(other, self):
                raise
        return _rest().call_ufunc(ufunc, other, self)

    return forward, reflected


def _true_division(of_floats: Method, is_reflected: bool) -> Method:
    """divide would truncate integers. Beside a Python float, it refuses them."""

    def method(self: Tensor, other: Any) -> Any:
        if type(other) is float or self.dtype.kind not in "biu":
            return of_floats(self, other)
        return _rest().call_ufunc("divide", *((other, self) if is_reflected else (self, other)))

    return method


def _matmul(x: Any, y: Any) -> Any:
    """matmul would quantize the floats beside 8-bit integers."""
    if type(x) is Tensor and x.dtype.itemsize == 1 and Tensor(y).dtype.kind not in "iu":
        return _rest().call_ufunc("matmul", x, Tensor(y))
    return _ops.matmul(x, y)


def _by_ufunc(ufunc: str, order: int = 1) -> Method:
    return lambda *operands: _rest().call_ufunc(ufunc, *operands[::order])


def _method(name: str) -> Method:
    def method(self: Tensor, *args: Any, **options: Any) -> Any:
        return _rest().call_method(name, self, args, options)

    method.__name__, method.__qualname__ = name, f"Tensor.{name}"
    method.__doc__ = f"As numpy.ndarray.{name}."
    return method


def _negative(self: Tensor) -> Any:
    try:
        return _ops.multiply(self, -1)
    except ArgumentTypeError:
        pass
    return _rest().call_ufunc("negative", self)


def _getitem(self: Tensor, key: Any) -> Any:
    if open_captures or is_tracked(self) or is_captured(self):
        return _rest().index(self, key)
    return self.numpy()[key]


def _setitem(self: Tensor, key: Any, value: Any) -> None:
    _rest().writable_view(self)[key] = value


def _iterate(self: Tensor) -> Iterator[Any]:
    if is_tracked(self) or is_captured(self):
        return map(self.__getitem__, range(len(self)))
    return iter(self.numpy())


def _format(self: Tensor, spec: str) -> str:
    if is_captured(self) or (self.ndim and not spec):
        return repr(self)
    if self.ndim:
        raise ArgumentTypeError(
            f"the format {spec!r} needs a tensor without axes, and this has shape {self.shape}"
        )
    return format(self.item(), spec)


def _index(self: Tensor) -> int:
    if self.ndim or self.dtype.kind not in "iu":
        raise TypeError("only an integer tensor without axes can stand for an int")
    return int(self)


def _array_ufunc(self: Tensor, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    return _rest().array_ufunc(ufunc, method, inputs, options)


def _members() -> dict[str, Any]:
    pairs = {
        "add": _arithmetic(_ops.add, "add"),
        "sub": _arithmetic(_ops.subtract, "subtract"),
        "mul": _arithmetic(_ops.multiply, "multiply"),
        "matmul": _arithmetic(_matmul, "matmul"),
        **{name: (_by_ufunc(ufunc), _by_ufunc(ufunc, -1)) for name, ufunc in _BY_UFUNC.items()},
    }
    forward, reflected = _arithmetic(_ops.divide, "divide")
    pairs["truediv"] = _true_division(forward, False), _true_division(reflected, True)
    transpose = _method("transpose")
    return {
        **{f"__{name}__": pair[0] for name, pair in pairs.items()},
        **{f"__r{name}__": pair[1] for name, pair in pairs.items()},
        **{f"__{name}__": _by_ufunc(ufunc) for name, ufunc in _UNARY.items()},
        **{name: _method(name) for name in _METHODS.split()},
        "T": property(transpose, doc="The tensor with its axes reversed."),
        "copy": Tensor.__copy__,
        "__neg__": _negative,
        "__getitem__": _getitem,
        "__setitem__": _setitem,
        "__iter__": _iterate,
        "__contains__": lambda self, value: bool((self == value).any()),
        "__format__": _format,
        "__index__": _index,
        "__round__": lambda self, digits=None: round(self.item(), digits),
        "__array_ufunc__": _array_ufunc,
    }


for _name, _member in _members().items():
    setattr(Tensor, _name, _member)
