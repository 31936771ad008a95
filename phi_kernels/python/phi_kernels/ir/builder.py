"""Records calls of our operators and folds those whose inputs are constants or sizes.

A lowering is a function `(builder, node)` that turns a model format's node into such calls. It gets
the node with a Value in place of each Ref, and returns a Value or a list of them.
"""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from phi_kernels import _native, _ops, registry
from phi_kernels.errors import ArgumentTypeError, ArgumentValueError
from phi_kernels.ir import size_tensors
from phi_kernels.ir.constants import Constant, ConstantPool
from phi_kernels.ir.graph import Node, TensorSpec, leaves, map_leaves
from phi_kernels.ir.inference import Inference
from phi_kernels.ir.sizes import COUNT, Size, SizeProgram, are_fixed, hint, is_size
from phi_kernels.ir.steps import UNKNOWN, Step, Value, dtype_name, dtype_named, signature
from phi_kernels.plugins import provider_of

Lowering = Callable[["Builder", Node], "Value | Sequence[Value | None]"]

# The types of the attributes that can follow a size.
_SIZES = ("int", "int64_t", "float", "double", "Scalar", "Scalar(int)", "Scalar(int64_t)")
_LISTS_OF_SIZES = ("IntArray", "int[]", "int64_t[]", "float[]", "double[]")
_PLAIN_ATTRIBUTES = (bool, int, float, str)
# The numbers that rules read from so many inputs are sizes like others. Any further are counts.
_FEW_COUNTED_INPUTS = 2


class NotComputedYet(Exception):
    """A rule needs the values of a tensor that an earlier node computes when the plan runs."""


class Builder:
    def __init__(self, pool: ConstantPool, place: str = "cpu") -> None:
        self.pool = pool
        self.place = place  # where the steps will run
        self.steps: list[Step] = []
        self.size_program = SizeProgram()
        self.origin = ""  # goes on each new step
        self.inputs_pinned: set[str] = set()  # the steps hold only for these inputs' present values
        self.inputs_counted: list[str] = []  # the size program takes these inputs' elements
        self._inference = Inference(self.size_program)
        self._inputs: dict[Value, tuple[str, Any]] = {}
        self._evaluated: dict[Value, NDArray[Any]] = {}
        self._as_steps: dict[Value, Value] = {}
        self._first_step_of_node = self._undeclared_inputs = 0

    def begin_node(self, origin: str) -> None:
        self.origin, self._first_step_of_node = origin, len(self.steps)

    def input(self, spec: TensorSpec, shape: Sequence[int], dtype: DTypeLike, data: Any) -> Value:
        """A size is fixed if it is the declared one. `data` is None if it is not at hand."""
        declared = (
            spec.shape if spec.shape and len(spec.shape) == len(shape) else [None] * len(shape)
        )
        value = Value(tuple(map(self._input_size, shape, declared)), np.dtype(dtype))
        self._inputs[value] = spec.name, data
        return value

    def count_input(self, value: Value, fixed: Sequence[object] = ()) -> None:
        """Makes Sizes of an input's elements, after the last call of `input`. Those that are as in
        `fixed` stay so."""
        name, numbers = self._inputs[value][0], self._data_of(value).ravel().tolist()
        self.inputs_counted.append(name)
        self._undeclared_inputs += not fixed
        unknown = COUNT if self._undeclared_inputs > _FEW_COUNTED_INPUTS else None
        sizes = list(map(self._input_size, map(int, numbers), fixed or itertools.repeat(unknown)))
        value.sizes = size_tensors.array_of(sizes, tuple(map(int, value.shape)))

    def sizes(self, sizes: Any, dtype: DTypeLike = np.int64) -> Value:
        """A tensor of numbers and Sizes. It costs nothing at run time unless a step reads it."""
        array = size_tensors.array_of(sizes)
        if are_fixed(array.flat):
            return self.constant(array.astype(dtype))
        return Value(array.shape, np.dtype(dtype), sizes=array)

    def computed(self, value: Value) -> Value:
        """`value` as a step can read it."""
        if value.sizes is None or value in self._inputs:
            return value
        if value not in self._as_steps:
            dtype, shape = dtype_name(value.dtype), list(value.shape)
            if value.size == 1:
                self._as_steps[value] = self.call("full", shape, value.sizes.flat[0], dtype)
            else:
                parts = [self.call("full", [1], size, dtype) for size in value.sizes.flat]
                self._as_steps[value] = self.call("reshape", self.call("concat", parts), shape)
        return self._as_steps[value]

    def constant(self, data: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        """Equal contents give one tensor, in every plan of the program."""
        return _value_of(self.pool.literal(np.asarray(data, dtype)))

    def stored(self, array: NDArray[Any] | Constant) -> Value:
        """`constant` for what the graph or an earlier stage holds. It is not copied or hashed."""
        return _value_of(array if isinstance(array, Constant) else self.pool.stored(array))

    def fold(self, function: Callable[..., ArrayLike], *args: Any) -> Value:
        """`function(*args)` with the array of each constant Value, computed once for all plans.

        `function` must be the same object each time, and depend on nothing else.
        """
        args = map_leaves(args, Size, int)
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
        step = Step(op, self._bind(op, dict(zip(entry.names, args, strict=False), **kwargs)))
        elements, has_sizes = None, False
        for value in step.inputs:
            has_sizes |= value.sizes is not None
            step.varies |= value.varies
        if has_sizes and (elements := size_tensors.evaluate(step)) is None:
            step.replace_inputs({value: self.computed(value) for value in step.inputs})
        step.origin = self.origin
        results: list[Any] = []
        for meta in self._inference.results_of(step):
            # None is an absent output.
            result: Any = [*map(_new, meta)] if type(meta) is list else meta and _new(meta)
            values = result if type(result) is list else [result] if result else []
            results.append(result)
            step.results.append(values)
            step.outputs += values
        for value in step.outputs:
            step.varies |= UNKNOWN in map(hint, value.shape)
        if op == "shape" and not step.varies:
            return self.sizes(step.inputs[0].shape, step.out.dtype)
        if elements is not None:
            for value, array in zip(step.shown_outputs(), elements, strict=True):
                known = self.sizes(array.reshape(value.shape), value.dtype)
                value.constant, value.sizes = known.constant, known.sizes
        elif _is_foldable(step) and not _widens_weights(step):
            self._fold_step(step)
        else:
            for value in step.outputs:
                value.made_by, value.varies = weakref.ref(step), step.varies
            self.steps.append(step)
        shown = entry.shown_outputs
        return results[shown[0]] if len(shown) == 1 else tuple(results[index] for index in shown)

    def folded(self, step: Step) -> Value | None:
        """The constant that a recorded step with one result gives, if its inputs are constants."""
        if len(step.outputs) != 1 or not step.inputs or not _is_foldable(step):
            return None
        value = Value(step.out.shape, step.out.dtype)
        results = [[value] * len(each) for each in step.results]
        self._fold_step(Step(step.op, step.args, results, [value]))
        return value

    def call_for_all_outputs(self, op: str, /, *args: Any, **kwargs: Any) -> list[Value]:
        """The tensors of `call`, with lists flattened, and then the intermediate ones."""
        shown = list(leaves(self.call(op, *args, **kwargs), Value))
        step = shown[0].producer if shown else None
        return shown + [value for value in (step.outputs if step else ()) if value not in shown]

    def read(self, value: Value) -> NDArray[Any]:
        """The values. If they depend on inputs, the program keeps a plan for each of theirs.

        Raises NotComputedYet if they depend on a step of an earlier node.
        """
        if value.constant is not None:
            return value.constant.array
        if value.sizes is not None:
            return value.sizes.astype(value.dtype)
        if value not in self._evaluated:
            self._evaluate(value)
        return self._evaluated[value]

    def read_numbers(self, value: Value) -> list[Any]:
        """`read` as a flat list. Whole numbers that may differ in the next run are Sizes."""
        is_countable = value in self._inputs and value.dtype.kind == "i"
        if is_countable and value.sizes is None and value.size <= size_tensors.MAX_ELEMENTS:
            self.count_input(value)
        return list((self.read(value) if value.sizes is None else value.sizes).ravel().tolist())

    def _input_size(self, number: int, declared: object) -> int:
        return self.size_program.input(number, number == declared, declared == COUNT)

    def _bind(self, op: str, given: Mapping[str, Any]) -> dict[str, Any]:
        types = signature(op).types
        bound = dict(given)
        for name, argument in given.items():
            kind = types.get(name) or ("Tensor" if name in _tensor_extras(op) else "")
            if argument is None or (kind == "Tensor" and type(argument) is Value):
                continue
            if kind == "Tensor":
                bound[name] = self._tensor(op, given, name, argument)
            elif kind == "Tensor[]":
                bound[name] = [self._tensor(op, given, name, item) for item in argument]
            elif type(argument) not in _PLAIN_ATTRIBUTES:
                attribute = self._attribute(argument, kind.endswith(("[]", "Array")))
                follows = kind in (_LISTS_OF_SIZES if type(attribute) is list else _SIZES)
                bound[name] = attribute if follows else map_leaves(attribute, Size, int)
        return bound

    def _tensor(self, op: str, given: Mapping[str, Any], name: str, argument: Any) -> Value:
        if type(argument) is Value:
            return argument
        operands = [given.get(other) for other in signature(op).operands]
        like = None if name in signature(op).own_dtype else next(leaves(operands, Value), None)
        return self._constant_like(argument, like)

    def _constant_like(self, argument: Any, like: Value | None) -> Value:
        if is_size(argument):
            return self.sizes(argument, like.dtype if like else np.int64)
        is_plain = type(argument) in (bool, int, float, list, tuple)
        if not (is_plain and like):
            return self.constant(argument)
        converted = np.asarray(argument).astype(like.dtype)
        # If an integer type cannot hold it, InferMeta refuses the mix of dtypes.
        is_lossy = like.dtype.kind in "biu" and not np.array_equal(converted, argument)
        return self.constant(argument if is_lossy else converted)

    def _attribute(self, argument: Any, is_list: bool) -> Any:
        if isinstance(argument, Value):
            numbers = self.read_numbers(argument)
            return numbers[0] if len(numbers) == 1 and not (is_list and argument.ndim) else numbers
        if isinstance(argument, (np.ndarray, np.generic)):
            return argument.item() if argument.size == 1 and not is_list else argument.tolist()
        if isinstance(argument, (list, tuple)):
            return [i if type(i) in (int, Size) else self._attribute(i, False) for i in argument]
        return argument

    def _fold_step(self, step: Step) -> None:
        sources = [value.constant for value in step.inputs if value.constant]
        if step.op == "transpose" and step["perm"] == [1, 0] and not step.extras:
            step.results[0][0].constant = self.pool.transposed(sources[0])
            return
        recipe = step.op, _hashable(step.args)
        arrays = functools.cache(lambda: self._run(step))
        for index, value in enumerate(step.shown_outputs()):
            compute = functools.partial(lambda i: arrays()[i], index)
            value.constant = self.pool.derived((recipe, index), sources, compute)
            if UNKNOWN in value.shape:
                value.shape = value.constant.shape

    def _run(self, step: Step) -> list[NDArray[Any]]:
        result = getattr(_ops, step.op)(**step.plain_args(self.read, int))
        return [tensor.numpy() for tensor in leaves(result, _native.Tensor)]

    def _evaluate(self, wanted: Value) -> None:
        needed: set[Step] = set()
        inputs, pending = [], [wanted]
        while pending:
            value = pending.pop()
            if value.is_constant or value in self._evaluated or value.producer in needed:
                continue
            if value.producer is None:
                inputs.append(value)
            else:
                needed.add(value.producer)
                pending += value.producer.inputs
        arrays = {value: self._data_of(value) for value in inputs}
        own = [step for step in self.steps[self._first_step_of_node :] if step in needed]
        if len(own) < len(needed):
            raise NotComputedYet
        self.inputs_pinned.update(self._inputs[value][0] for value in inputs)
        self._evaluated |= arrays
        for step in own:
            self._evaluated.update(zip(step.shown_outputs(), self._run(step), strict=True))

    def _data_of(self, value: Value) -> NDArray[Any]:
        name, data = self._inputs[value]
        if data is None:
            raise ArgumentValueError(
                f"the values of {name!r} decide a shape or attribute; give an array, not a shape"
            )
        array: NDArray[Any] = data.numpy()
        return array


def _is_foldable(step: Step) -> bool:
    if step.sized_attributes or None in [value.constant for value in step.inputs]:
        return False
    # Nothing says whether a plug-in's operator is random, or keeps a state.
    return not signature(step.op).is_random and provider_of(step.op) is None


def _widens_weights(step: Step) -> bool:
    """Such a step is left for the passes, which may find a kernel that takes the integers."""
    return step.op == "dequantize_affine" and step.out.ndim > 1


def _new(meta: registry.Meta) -> Value:
    return Value(meta.shape, dtype_named(meta.dtype))


def _value_of(constant: Constant) -> Value:
    return Value(constant.shape, constant.dtype, constant)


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
