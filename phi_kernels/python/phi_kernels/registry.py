"""What is registered."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from phi_kernels import _native
from phi_kernels.errors import Error


class KernelInfo(NamedTuple):
    backend: str
    layout: str
    dtype: str
    name: str
    honours: tuple[str, ...]  # the result-changing extras that it implements

    def __str__(self) -> str:
        return f"{self.backend}/{self.name} ({self.dtype}, {self.layout})"


class ArgumentSchema(NamedTuple):
    name: str
    type: str  # as the YAML spells it: "Tensor[]", "IntArray"
    optional: bool
    default: Any
    needs_data: bool  # False if only the shape and dtype are read
    has_default: bool
    own_dtype: bool  # an index or a mask


class OutputSchema(NamedTuple):
    name: str
    is_list: bool
    intermediate: bool  # not returned by the operator's function


class Schema(NamedTuple):
    name: str
    args: tuple[ArgumentSchema, ...]
    outputs: tuple[OutputSchema, ...]
    extras: tuple[str, ...]
    forward: str | None
    backward: str | None
    is_gradient: bool
    dtype_arg: int  # the index of the argument that picks the kernel
    tags: frozenset[str]
    overwrites: Mapping[str, str]  # by output, the argument to which a call in place writes it
    works_in_place: bool  # an entry such as `adam_`; others with `overwrites` have a form `NAME_`


class Activation(NamedTuple):
    """A value of the extra fuse_activation."""

    ops: tuple[str, ...]  # the operators that compute it, at the usual parameters
    usual: tuple[float, ...]  # for as many of fuse_alpha and fuse_beta as it reads
    attributes: tuple[str, ...]  # the parameters' names in the operator, if that has them
    fixed: Mapping[str, float]  # the operator's other attributes

    def parameters(self, alpha: float | None, beta: float | None) -> list[float]:
        """Those that it reads, with the usual value for one that is not given."""
        pairs = zip((alpha, beta), self.usual, strict=False)
        return [usual if given is None else given for given, usual in pairs]


class Meta(NamedTuple):
    """A tensor without its data."""

    shape: tuple[int, ...]
    dtype: str


def schema(op: str) -> Schema:
    """An operator's YAML entry, as it was compiled."""
    found = _native.schema(op)
    found["args"] = tuple(map(ArgumentSchema._make, found["args"]))
    found["outputs"] = tuple(map(OutputSchema._make, found["outputs"]))
    found["extras"] = tuple(found["extras"])
    found["tags"] = frozenset(found["tags"].split())
    found.update(forward=found["forward"] or None, backward=found["backward"] or None)
    return Schema(**found)


@functools.cache
def tags(op: str) -> frozenset[str]:
    """What the operator's entry says of it under `tags`."""
    return schema(op).tags


@functools.cache
def activations() -> Mapping[str, Activation]:
    """The activations that can be fused, by name."""
    rows = importlib.import_module("phi_kernels._activations").ACTIVATIONS
    return {name: Activation(*row) for name, row in rows.items()}


@functools.cache
def extra_types(op: str) -> Mapping[str, str]:
    """The type of each extra that the operator lists, by its name and by an attribute's aliases."""
    own = schema(op).extras
    return {n: kind for n, kind in _native.extra_types(op).items() if kind != "Tensor" or n in own}


def without_aliases(op: str, extras: Mapping[str, Any]) -> dict[str, Any]:
    """The extras that are set, checked and under their own names. Tensors stay as they are."""
    types = extra_types(op)
    given = {name: value for name, value in extras.items() if value is not None}
    tensors = {name: given.pop(name) for name in list(given) if types[name] == "Tensor"}
    try:
        named = _native.ScopeSettings.of_extras(given).extras
    except Error as error:
        raise type(error)(str(error).replace("extra_attrs", op, 1)) from None
    return {name: value for name, value in named.items() if value is not None} | tensors


def infer_meta(op: str, /, *args: Any, **kwargs: Any) -> list[Any]:
    """Checks a call without running it. A Meta can stand for any tensor.

    Returns a Meta for each output, intermediate ones too, and a list of them for a Tensor[]. A
    size that depends on the data is -1, and an absent output is None.
    """
    keywords = {name: _without_metas(value) for name, value in kwargs.items()}
    return metas_of(op, tuple(map(_without_metas, args)), keywords)


def metas_of(op: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
    """`infer_meta`, for arguments that hold no Meta."""
    inferred = _native.infer_meta(op, args, keywords)
    return [
        list(map(Meta._make, meta)) if isinstance(meta, list) else meta and Meta._make(meta)
        for meta in inferred
    ]


def _without_metas(value: Any) -> Any:
    if isinstance(value, Meta):
        return _native.tensor_without_data(*value)
    if isinstance(value, list | tuple) and any(isinstance(item, Meta) for item in value):
        return list(map(_without_metas, value))
    return value


def operators() -> list[str]:
    """The operators' names, sorted."""
    return _native.operator_names()


def backends() -> dict[str, str]:
    """Each backend's name and description, the default first."""
    return _native.backends()


def kernels(op: str | Callable[..., object]) -> list[KernelInfo]:
    """The implementations of an operator; those of one backend in the order they are tried."""
    name = getattr(op, "__name__", repr(op)) if callable(op) else op
    if name.endswith("_") and name not in operators() and name[:-1] in operators():
        name = name[:-1]
    return [KernelInfo(**kernel) for kernel in _native.kernels(name)]
