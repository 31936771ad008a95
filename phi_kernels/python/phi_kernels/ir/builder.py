"""Records calls of our operators for known shapes. It folds those whose inputs are constant.

A lowering is a function `(builder, node)` that turns a model format's node into such calls. It gets
the node with a Value in place of each Ref, and returns a Value or a list of them.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from phi_kernels import _native, _ops, registry
from phi_kernels.errors import ArgumentTypeError, ArgumentValueError
from phi_kernels.ir.constants import Constant, ConstantPool
from phi_kernels.ir.graph import Node, leaves, map_leaves
from phi_kernels.ir.steps import Step, Value, dtype_name, dtype_named, signature
from phi_kernels.plugins import provider_of

Lowering = Callable[["Builder", Node], "Value | Sequence[Value | None]"]

_RANDOM_OPERATORS = frozenset({"dropout", "gaussian", "uniform"})


class Builder:
    def __init__(self, pool: ConstantPool, place: str = "cpu") -> None:
        self.pool = pool
        self.place = place  # where the steps will run
        self.steps: list[Step] = []
        self.origin = ""  # goes on each new step
        self.inputs_read: set[str] = set()  # the steps hold only for these inputs' present values
        self._inputs: dict[Value, tuple[str, Any]] = {}
        self._evaluated: dict[Value, NDArray[Any]] = {}

    def input(self, name: str, shape: Sequence[int], dtype: DTypeLike, data: Any = None) -> Value:
        value = Value(tuple(shape), np.dtype(dtype))
        self._inputs[value] = name, data
        return value

    def constant(self, data: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        """Equal contents give one tensor, in every plan of the program."""
        return _value_of(self.pool.literal(np.asarray(data, dtype)))

    def stored(self, array: NDArray[Any]) -> Value:
        """`constant` for an array that the graph holds. It is neither copied nor hashed."""
        return _value_of(self.pool.stored(array))

    def fold(self, function: Callable[..., ArrayLike], *args: Any) -> Value:
        """`function(*args)` with the array of each constant Value, computed once for all plans.

        `function` must be the same object each time, and depend on nothing else.
        """
        sources = [value.constant for value in leaves(args, Value)]
        arrays = map_leaves(args, Value, lambda value: value.constant.array)
        recipe = function, _hashable(args)
        return _value_of(self.pool.derived(recipe, sources, lambda: function(*arrays)))

    def call(self, op: str, /, *args: Any, **kwargs: Any) -> Any:
        """As `phi.<op>(...)`, but gives a Value, a list of them, or a plain tuple of results.

        A tensor argument is a Value, an array, or a number, which takes the first Value's dtype.
        A Value in place of an attribute, or in its list, is read.
        """
        entry = signature(op)
        if len(args) > len(entry.names) or not kwargs.keys().isdisjoint(entry.names[: len(args)]):
            raise ArgumentTypeError(f"{op}: too many arguments, or one is given twice")
        step = Step(op, self._bind(op, dict(zip(entry.names, args, strict=False)) | kwargs))
        step.origin = self.origin
        metas = registry.infer_meta(op, **step.args_with(meta_of))
        results = [list(map(_new, meta)) if type(meta) is list else _new(meta) for meta in metas]
        step.results = [result if isinstance(result, list) else [result] for result in results]
        step.outputs = [value for values in step.results for value in values]
        if op == "shape":
            return self.constant(step.inputs[0].shape, step.out.dtype)
        # Nothing says whether a plug-in's operator is random, or keeps a state.
        is_pure = op not in _RANDOM_OPERATORS and provider_of(op) is None
        if is_pure and all(value.is_constant for value in step.inputs):
            self._fold_step(step)
        else:
            for value in step.outputs:
                value.made_by = weakref.ref(step)
            self.steps.append(step)
        shown = tuple(results[index] for index in entry.shown_outputs)
        return shown[0] if len(shown) == 1 else shown

    def call_for_all_outputs(self, op: str, /, *args: Any, **kwargs: Any) -> list[Value]:
        """The tensors of `call`, with lists flattened, and then the intermediate ones."""
        shown = list(leaves(self.call(op, *args, **kwargs), Value))
        step = shown[0].producer if shown else None
        return shown + [value for value in (step.outputs if step else ()) if value not in shown]

    def read(self, value: Value) -> NDArray[Any]:
        """The values. If they depend on inputs, the program keeps a plan for each of theirs."""
        if value.constant is not None:
            return value.constant.array
        if value not in self._evaluated:
            self._evaluate(value)
        return self._evaluated[value]

    def _bind(self, op: str, given: Mapping[str, Any]) -> dict[str, Any]:
        types, own_dtype = signature(op).types, signature(op).own_dtype

        def tensor(name: str, argument: Any) -> Value:
            if type(argument) is Value:
                return argument
            operands = [given.get(other) for other in signature(op).operands]
            like = None if name in own_dtype else next(leaves(operands, Value), None)
            return self._constant_like(argument, like)

        bound: dict[str, Any] = {}
        for name, argument in given.items():
            kind = types.get(name) or ("Tensor" if name in _tensor_extras(op) else "")
            if argument is None:
                bound[name] = None
            elif kind == "Tensor":
                bound[name] = tensor(name, argument)
            elif kind == "Tensor[]":
                bound[name] = [tensor(name, item) for item in argument]
            else:
                bound[name] = self._attribute(argument, kind.endswith(("[]", "Array")))
        return bound

    def _constant_like(self, argument: Any, like: Value | None) -> Value:
        is_plain = type(argument) in (bool, int, float, list, tuple)
        if not (is_plain and like):
            return self.constant(argument)
        converted = np.asarray(argument).astype(like.dtype)
        # If an integer type cannot hold it, InferMeta refuses the mix of dtypes.
        is_lossy = like.dtype.kind in "biu" and not np.array_equal(converted, argument)
        return self.constant(argument if is_lossy else converted)

    def _attribute(self, argument: Any, is_list: bool) -> Any:
        if isinstance(argument, Value):
            argument = self.read(argument)
        if isinstance(argument, (np.ndarray, np.generic)):
            return argument.item() if argument.size == 1 and not is_list else argument.tolist()
        if isinstance(argument, (list, tuple)):
            return [i if type(i) is int else self._attribute(i, is_list=False) for i in argument]
        return argument

    def _fold_step(self, step: Step) -> None:
        sources = [value.constant for value in step.inputs if value.constant]
        recipe = step.op, _hashable(step.args)
        arrays = functools.cache(lambda: self._run(step))
        for index, value in enumerate(step.shown_outputs()):
            compute = functools.partial(lambda i: arrays()[i], index)
            value.constant = self.pool.derived((recipe, index), sources, compute)

    def _run(self, step: Step) -> list[NDArray[Any]]:
        result = getattr(_ops, step.op)(**step.args_with(self.read))
        return [tensor.numpy() for tensor in leaves(result, _native.Tensor)]

    def _evaluate(self, wanted: Value) -> None:
        needed: set[Step] = set()
        pending = [wanted]
        while pending:
            value = pending.pop()
            if value.is_constant or value in self._evaluated or value.producer in needed:
                continue
            if value.producer is None:
                self._read_input(value)
            else:
                needed.add(value.producer)
                pending += value.producer.inputs
        for step in filter(needed.__contains__, self.steps):
            self._evaluated.update(zip(step.shown_outputs(), self._run(step), strict=True))

    def _read_input(self, value: Value) -> None:
        name, data = self._inputs[value]
        if data is None:
            raise ArgumentValueError(
                f"the values of {name!r} decide a shape or attribute; give an array, not a shape"
            )
        self.inputs_read.add(name)
        self._evaluated[value] = data.numpy()


def meta_of(value: Value) -> registry.Meta:
    return registry.Meta(value.shape, dtype_name(value.dtype))


def _new(meta: registry.Meta) -> Value:
    return Value(meta.shape, dtype_named(meta.dtype))


def _value_of(constant: Constant) -> Value:
    return Value(constant.array.shape, constant.array.dtype, constant)


@functools.cache
def _tensor_extras(op: str) -> frozenset[str]:
    return frozenset(_native.input_names(op)["extras"])


def _hashable(argument: Any) -> Hashable:
    """Tells 1 from 1.0 and True, and 0.0 from -0.0. Tensors are left to the key's sources."""
    if isinstance(argument, (list, tuple)):
        return tuple(map(_hashable, argument))
    if isinstance(argument, dict):
        return tuple((name, _hashable(item)) for name, item in argument.items())
    return Value if isinstance(argument, Value) else repr(argument)
