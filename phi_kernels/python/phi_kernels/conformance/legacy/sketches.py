"""Calls of an operator of which only the signature is known, and small changes to them."""

from __future__ import annotations

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from phi_codegen.spec import Argument, Element, Operator
from phi_kernels.conformance.draw import Array

MAIN = "T"  # the dtype that is being checked
_DTYPES = {
    **{
        "float": "float32",
        "double": "float64",
        "int": "int32",
        "long": "int64",
        "int64_t": "int64",
    },
    **{name: name for name in ("float32", "float64", "int32", "int64", "bool")},
}
_SPREADS = ("normal", "normal", "unit", "positive", "binary", "indices", "counts")
_INTS = (-1, 0, 1, 1, 2, 2, 3, 4, 5, 7)
_FLOATS = (-1.0, 0.0, 1e-4, 0.1, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0)
_LARGEST_SIZE, _MOST_ELEMENTS = 24, 2048


@dataclass(frozen=True)
class TensorSketch:
    shape: tuple[int, ...]
    dtype: str = MAIN
    spread: str = "normal"

    def values(self, main: str, rng: np.random.Generator) -> Array:
        dtype = np.dtype(main if self.dtype == MAIN else self.dtype)
        if self.spread == "binary" or dtype.kind == "b":
            drawn: Any = rng.integers(0, 2, self.shape)
        elif self.spread in ("indices", "counts"):
            drawn = rng.integers(0, 3, self.shape) + (self.spread == "counts")
        elif dtype.kind in "iu":
            drawn = rng.integers(
                -4 * (self.spread == "normal" and dtype.kind == "i"), 6, self.shape
            )
        elif self.spread == "normal":
            drawn = 2 * rng.standard_normal(self.shape)
        else:
            drawn = rng.uniform(0.05, 0.95 if self.spread == "unit" else 8, self.shape)
        return np.asarray(drawn).astype(dtype)


@dataclass(frozen=True)
class Sketch:
    """An absent input has no tensors, and an attribute that is left out has its default."""

    inputs: dict[str, tuple[TensorSketch, ...]]
    attributes: dict[str, Any]
    is_in_place: bool = False  # for the legacy operator, which may insist on it

    def attributes_for(self, main: str) -> dict[str, Any]:
        return {name: main if value is MAIN else value for name, value in self.attributes.items()}

    def describe(self, main: str) -> str:
        tensors = [
            f"{name}=" + "+".join(f"{t.dtype.replace(MAIN, main)}{list(t.shape)}" for t in each)
            for name, each in self.inputs.items()
            if each
        ]
        return ", ".join([*tensors, *(f"{k}={v!r}" for k, v in self.attributes_for(main).items())])


class Sketcher:
    def __init__(self, op: Operator, words: Sequence[str], rng: random.Random) -> None:
        """`words` are what a string attribute may be."""
        self._op, self._words, self._rng = op, words or [""], rng
        self._key = next(iter(op.kernel_key.data_type), op.args[0].name)

    def fresh(self) -> Sketch:
        shape, rng = self._shape(), self._rng
        inputs = {
            arg.name: () if arg.optional else (TensorSketch(shape),) * (1 + arg.type.is_list)
            for arg in self._op.inputs
        }
        required = [arg for arg in self._op.attrs if not arg.default or rng.random() < 0.15]
        return Sketch(inputs, {arg.name: self._attribute(arg, None, ()) for arg in required})

    def changed(self, sketch: Sketch, refusal: str) -> Sketch:
        """A refusal mostly names the argument at fault, and the size or dtype that it wants."""
        rng, said = self._rng, re.sub(r"\(at \S+\)|\[operator.*|_(?!t\b)", "", refusal).lower()
        words = set(re.findall(r"\w+", said))
        numbers = [n for n in map(int, re.findall(r"\b\d{1,2}\b", said)) if 0 < n <= _LARGEST_SIZE]
        named = [
            arg
            for arg in self._op.args
            if {arg.name.replace("_", "") + end for end in ("", "dim", "dims")} & words
        ]
        dtypes = sorted(_DTYPES[word] for word in words & set(_DTYPES)) if "type" in words else []
        if self._op.inplace and words & {"same", "inplace", "shared"} and rng.random() < 0.3:
            return replace(sketch, is_in_place=not sketch.is_in_place)
        if rng.random() < (0.1 if refusal else 0.35):
            return self._resized(sketch, numbers)
        arg = rng.choice(named if named and rng.random() < 0.75 else self._op.args)
        if not arg.type.is_tensor:
            attributes = dict(sketch.attributes)
            attributes[arg.name] = self._attribute(arg, attributes.get(arg.name), numbers)
            if arg.default and rng.random() < 0.15:
                del attributes[arg.name]
            return replace(sketch, attributes=attributes)
        tensors = self._tensors(arg, sketch, numbers, dtypes)
        is_small = all(np.prod(each.shape) <= _MOST_ELEMENTS for each in tensors)
        return replace(sketch, inputs=sketch.inputs | {arg.name: tensors}) if is_small else sketch

    def _shape(self, rank: int = 0) -> tuple[int, ...]:
        rank = rank or self._rng.choice((1, 2, 2, 2, 3, 4, 4, 5))
        return tuple(self._rng.choice((1, 2, 3, 4, 5, 6)[: 8 - rank]) for _ in range(rank))

    def _resized(self, sketch: Sketch, numbers: Sequence[int]) -> Sketch:
        """One size changes wherever it stands, which keeps the inputs fit for each other."""
        rng = self._rng
        shapes = [tensor.shape for each in sketch.inputs.values() for tensor in each] or [(1,)]
        shape = rng.choice(shapes)
        axis, new = rng.randrange(len(shape)), rng.choice([*numbers, *range(1, 9)])
        is_anywhere = rng.random() < 0.5

        def moved(tensor: TensorSketch) -> TensorSketch:
            sizes = (
                new if s == shape[axis] and (is_anywhere or i == axis) else s
                for i, s in enumerate(tensor.shape)
            )
            changed = replace(tensor, shape=tuple(sizes))
            return changed if np.prod(changed.shape) <= _MOST_ELEMENTS else tensor

        return replace(
            sketch, inputs={n: tuple(map(moved, each)) for n, each in sketch.inputs.items()}
        )

    def _tensors(
        self, arg: Argument, sketch: Sketch, numbers: Sequence[int], dtypes: Sequence[str]
    ) -> tuple[TensorSketch, ...]:
        rng, own = self._rng, sketch.inputs[arg.name]
        others = [tensor for each in sketch.inputs.values() for tensor in each]
        if not own:
            return (rng.choice([*others, TensorSketch((1,))]),)
        if arg.optional and rng.random() < 0.1:
            return ()
        if arg.type.is_list and rng.random() < 0.25:
            return (own * 3)[: rng.randint(1, 3)]
        chosen = rng.randrange(len(own))
        new, roll = own[chosen], rng.random()
        if roll < (0.7 if dtypes else 0.05) and arg.name != self._key:
            dtype = rng.choice([*dtypes, *dtypes, MAIN, "int32", "int64"])
            spread = rng.choice(_SPREADS[4:]) if "int" in dtype else new.spread
            new = replace(new, dtype=dtype, spread=spread)
        elif roll > 0.8:
            new = replace(new, spread=rng.choice(_SPREADS))
        else:
            new = replace(new, shape=self._reshaped(new.shape, [t.shape for t in others], numbers))
        return (new,) * len(own) if rng.random() < 0.7 else (*own[:chosen], new, *own[chosen + 1 :])

    def _reshaped(
        self, shape: tuple[int, ...], others: Sequence[tuple[int, ...]], numbers: Sequence[int]
    ) -> tuple[int, ...]:
        rng, roll = self._rng, self._rng.random()
        sizes = [size for each in others for size in each]
        near = rng.choice(sizes)
        size = rng.choice(
            [1, near, near + 2, near * rng.choice(sizes), *rng.choices([*numbers, 2, 4], k=3)]
        )
        if roll < 0.15:
            return rng.choice(others)
        if roll < 0.45:
            rank = rng.choice([1, 2, 3, 4, *(2 * [n for n in numbers if n <= 5])])
            return (*rng.choice([shape, (size,)]), *self._shape(rank))[:rank]
        axis = rng.randrange(len(shape))
        return (*shape[:axis], min(size, _LARGEST_SIZE), *shape[axis + 1 :])

    def _attribute(self, arg: Argument, old: Any, numbers: Sequence[int]) -> Any:
        rng, element = self._rng, arg.type.element
        if arg.name == self._key and element is Element.DATA_TYPE:
            return MAIN
        choices: Sequence[Any] = {
            Element.BOOL: (False, True),
            Element.INT: (*_INTS, *numbers),
            Element.STRING: self._words,
            Element.DATA_TYPE: ("float32", "float64", "int32", "int64"),
        }.get(element, _FLOATS)
        if not arg.type.is_list:
            return rng.choice(choices)
        if old and rng.random() < 0.5:
            place = rng.randrange(len(old))
            return [*old[:place], rng.choice(choices), *old[place + 1 :]]
        if element in (Element.INT, Element.FLOAT) and rng.random() < 0.8:
            choices = [each for each in choices if 0 < each <= 4]
        return rng.choices(
            choices, k=rng.choice([1, 2, 2, 3, 4, *(2 * [n for n in numbers if n <= 8])])
        )
