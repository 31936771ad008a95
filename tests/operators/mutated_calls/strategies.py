"""Draws changes from an operator's schema, so that a new operator or argument needs no entry."""

import functools
import math
from itertools import product

from changes import (
    AddTensor,
    Borrow,
    Cast,
    Omit,
    Rerank,
    Resize,
    Set,
    SetElements,
    SetItems,
    SetLength,
)
from hypothesis import strategies as st

from phi_kernels.conformance.calls import signature_of
from phi_kernels.conformance.draw import FLOATS

DTYPES = (*FLOATS, "int64", "int32", "int16", "int8", "uint8", "bool")
SMALL = (0, 1, -1, 2, -2, 3, -3, 4, 5, -5, 7, 9, 16, 33)
WIDE = (255, 256, 1000, 2**16, 2**20, 2**20 + 1, 2**30, 2**31 - 2, 2**31 - 1, -(2**31), 1 - 2**31)
WIDER = (2**31, 2**32, 2**32 + 1, 2**53 + 1, 2**56, 2**62, 2**63 - 1, -(2**63), 1 - 2**63, 2**63)
INTS, LONGS = SMALL + WIDE + WIDER[:1], SMALL + WIDE + WIDER
REALS = (0.0, 1.0, -1.0, 0.5, -0.25, 2.5, 6.0, math.nan, math.inf, -math.inf)
REALS += (1e-30, 5e-324, 1e10, 3e38, -3e38, 1e300, -1e300)
# By the type as the YAML spells it. A new type is a KeyError, not an untested argument.
VALUES = {
    "bool": (False, True),
    "int": INTS,
    "int64_t": LONGS,
    "float": REALS,
    "double": REALS,
    "Scalar": REALS * 2 + LONGS + (False, True),
    "str": ("", "max", "NCHW", "nchw", "relu", "\0", "é%s{}", "x" * 5000),
    "Place": (None, "cpu", "", "cuda:7"),
    "DataType": (*DTYPES, None, "complex64"),
}
SIZES = (0, 1, 0, 1, 2, 3, 7, 19)
HUGE_SIZES = (2**20, 2**31 - 1, 2**31, 2**40, 2**55)
POSITIONS = (0, None, 1, 2, 3, 5, 11)
LENGTHS = (0, 1, 2, 3, 4, 5, 6, 9, 10, 40)
AXES, TENSORS, CASE_NUMBERS = range(5), range(8), range(16)
ALIKE = (True, True, False)


def _each(change, *choices):
    return st.sampled_from([change(*fields) for fields in product(*choices)])


@functools.cache
def _changes_of(name, kind):
    """One that occurs several times is drawn more often."""
    kind = kind.partition("(")[0]  # as in Scalar(int64_t)
    if kind == "Tensor":
        return [_each(AddTensor, [name], (None, *AXES))]
    if kind == "Tensor[]":
        return [_each(SetLength, [name], LENGTHS)]
    if kind == "IntArray" or kind.endswith("[]"):
        values = LONGS if kind == "IntArray" else VALUES[kind.removesuffix("[]")]
        items = _each(SetItems, [name], POSITIONS, values)
        return [items] * 6 + [_each(SetLength, [name], LENGTHS)]
    return [_each(Set, [name], VALUES[kind])] * (1 if kind in ("bool", "str") else 5)


def _changes_of_extra(name, extra):
    if extra["choices"]:
        return [_each(Set, [name], (*extra["choices"], "other"))] * 2
    default = extra["default"]
    kinds = {type(None): "Tensor", bool: "bool", int: "int", float: "double", str: "str"}
    return _changes_of(name, "double[]" if isinstance(default, list) else kinds[type(default)])


_COUNTS = st.sampled_from((1, 1, 1, 2, 2, 3))
_OF_TENSORS = [
    _each(Resize, TENSORS, AXES, SIZES, ALIKE),
    _each(Resize, TENSORS, AXES, (0, 1, *HUGE_SIZES), ALIKE),
    _each(Rerank, TENSORS, range(11), ALIKE),
    _each(Cast, TENSORS, DTYPES, ALIKE),
    _each(SetElements, TENSORS, POSITIONS, zip(LONGS, REALS * 3, strict=False)),
]


def changes_for(op, extras_of=None):
    """One to three changes of a call of this operator."""
    signature = signature_of(op)
    of_arguments = [c for name, kind in signature.types.items() for c in _changes_of(name, kind)]
    of_arguments += [_each(Borrow, signature.types, CASE_NUMBERS[:4]), _each(Omit, signature.types)]
    of_extras = [
        change
        for name, extra in signature_of(extras_of or op).extras.items()
        if name != "use_onednn"  # Each call runs on every backend.
        for change in _changes_of_extra(name, extra)
    ]
    groups = [of_arguments] * (4 if signature.attributes else 1)
    groups += [_OF_TENSORS] * (4 if signature.inputs else 0)
    groups += [of_extras] * min(len(of_extras), 1 + len(of_extras) // 16)
    # one_of would flatten the groups, and drop the repeats that weight them.
    a_group = st.sampled_from([st.sampled_from(group) for group in groups])

    @st.composite
    def changes(draw):
        return [draw(draw(draw(a_group))) for _ in range(draw(_COUNTS))]

    return changes()
