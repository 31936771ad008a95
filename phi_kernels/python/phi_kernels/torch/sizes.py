"""An operator's result shapes in terms of the symbolic sizes of a graph that PyTorch traces.

`size_formulas` guesses each size. A guess is never trusted: a compiled graph gets a guard that runs
InferMeta on each call's real sizes, so a wrong guess costs a compilation. An exported graph has no
guards, so it asserts the sizes of the real results.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterator, Sequence
from contextvars import Context
from typing import Any

import sympy
import torch
from torch._guards import ShapeGuard

from phi_kernels import registry
from phi_kernels.errors import Error
from phi_kernels.registry import Meta
from phi_kernels.torch.arguments import flattened
from phi_kernels.torch.size_formulas import Formula, Point, guess_formulas, points_around

_SYMBOLIC = (torch.SymInt, torch.SymFloat)
_LONGEST_PROVED_RANGE = 8192
_check: Any = torch._check  # It has no annotations.


def empty_results(
    op: str, args: list[Any], extras: dict[str, Any], empty: Callable[[Meta], torch.Tensor]
) -> list[Any]:
    """`empty` of each result of InferMeta, where sizes and attributes may be symbolic."""
    variables: dict[Any, Any] = {}
    template = _with_slots([args, list(extras.values())], variables)
    values = list(variables.values())
    hints = tuple(map(_hint_of, values))
    args, given = _filled(template, hints)
    metas = registry.infer_meta(op, *args, **dict(zip(extras, given, strict=True)))
    if not values:
        return _made(metas, iter(_sizes_in(metas)), empty)

    # Text, since PyTorch stores guards in its cache on disk.
    call = json.dumps([op, template, list(extras), _kinds(metas)])
    shape_env = values[0].node.shape_env
    symbols = sorted(set().union(*(e.free_symbols for e in variables)), key=str)
    start = tuple((symbol, shape_env.backed_var_to_val[symbol]) for symbol in symbols)
    roots = [shape_env.create_symintnode(s, hint=int(n)) for s, n in start if s.is_integer]
    whole = [value for value in values if isinstance(value, torch.SymInt)]
    formulas = _formulas(call, tuple(variables), hints, start)
    sizes = [formula(roots if is_of_roots else whole) for formula, is_of_roots in formulas]
    if not torch.compiler.is_exporting():
        _add_guard(call, [*values, *sizes], len(values))
        return _made(metas, iter(sizes), empty)

    # Unbacked sizes are read from the real results. Once asserted, they go by their formulas.
    real = [shape_env.create_unbacked_symint() for _ in sizes]
    for size in real:
        _check(size >= 0)
    results = _made(metas, iter(real), empty)
    for size, expected in zip(real, sizes, strict=True):
        symbol = size.node.expr
        any_size = shape_env.var_to_range[symbol]
        _check(size == expected)
        shape_env._set_replacement(symbol, _expression_of(expected), "phi_kernels")
        # Tracing takes sizes to be 2 or more, but the graph may run on a batch of 1.
        shape_env.var_to_range[symbol] = any_size
    return results


def sizes_hold(call: str, count: int, *numbers: Any) -> bool:
    """The guard: whether the first `count` numbers give the others as the results' sizes."""
    if any(isinstance(number, _SYMBOLIC) for number in numbers):
        # PyTorch takes a graph from its cache, and replays its guards to collect them.
        _add_guard(call, numbers, count)
        numbers = tuple(_hint_of(n) if isinstance(n, _SYMBOLIC) else n for n in numbers)
    return _sizes(call, numbers[:count]) == numbers[count:]


def _with_slots(item: Any, variables: dict[Any, Any]) -> Any:
    if isinstance(item, Meta):
        return {"shape": _with_slots(list(item.shape), variables), "dtype": item.dtype}
    if isinstance(item, list | tuple):
        return [_with_slots(part, variables) for part in item]
    if not isinstance(item, _SYMBOLIC):
        return item
    if item.node.expr.is_number or _hint_of(item) is None:
        return int(item) if isinstance(item, torch.SymInt) else float(item)
    variables.setdefault(item.node.expr, item)
    return {"slot": list(variables).index(item.node.expr)}


def _hint_of(number: Any) -> int | float | None:
    """Its value in the call that is being traced. None if that depends on data."""
    value = number.node.expr.xreplace(number.node.shape_env.backed_var_to_val)
    if not value.is_number:
        return None
    return int(value) if isinstance(number, torch.SymInt) else float(value)


def _expression_of(number: Any) -> Any:
    return number.node.expr if isinstance(number, _SYMBOLIC) else sympy.sympify(number)


def _filled(item: Any, values: Sequence[Any]) -> Any:
    if isinstance(item, list):
        return [_filled(part, values) for part in item]
    if not isinstance(item, dict):
        return item
    if "slot" in item:
        return values[item["slot"]]
    return Meta(tuple(_filled(item["shape"], values)), item["dtype"])


def _made(metas: list[Any], sizes: Iterator[Any], empty: Callable[[Meta], Any]) -> list[Any]:
    return [
        _made(meta, sizes, empty)
        if isinstance(meta, list)
        else meta and empty(Meta(tuple(_size(size, sizes) for size in meta.shape), meta.dtype))
        for meta in metas
    ]


def _size(inferred: int, sizes: Iterator[Any]) -> Any:
    """One that depends on the data is none of `sizes`, and is read from the real result."""
    return torch.library.get_ctx().new_dynamic_size() if inferred < 0 else next(sizes)


def _sizes_in(metas: list[Any]) -> Point:
    return tuple(size for meta in flattened(metas) if meta for size in meta.shape if size >= 0)


def _kinds(metas: list[Any]) -> list[Any]:
    """All of the results but their sizes."""
    return [_kinds(m) if isinstance(m, list) else m and [len(m.shape), m.dtype] for m in metas]


@functools.lru_cache(maxsize=4096)
def _sizes(call: str, values: tuple[Any, ...]) -> Point | None:
    """None if InferMeta refuses, or gives other ranks, dtypes or numbers of results."""
    op, template, names, kinds = json.loads(call)
    args, given = _filled(template, values)
    try:
        extras = dict(zip(names, given, strict=True))
        metas = Context().run(registry.infer_meta, op, *args, **extras)
    except Error:
        return None
    return _sizes_in(metas) if _kinds(metas) == kinds else None


@functools.lru_cache(maxsize=1024)
def _formulas(
    call: str, variables: tuple[Any, ...], hints: tuple[Any, ...], start: tuple[Any, ...]
) -> list[tuple[Formula, bool]]:
    """For each size, a formula of the call's whole numbers, or else (True) of the graph's symbols.

    The first kind stays simple however deep the graph is. The second sees what ties the numbers
    together, such as a slice's end to its input's size. Floats stay as they are.
    """
    symbols = [symbol for symbol, _ in start if symbol.is_integer]
    origin = tuple(int(value) for symbol, value in start if symbol.is_integer)
    moving = [i for i, hint in enumerate(hints) if isinstance(hint, int)]

    @functools.cache
    def numbers_at(point: Point) -> Point:
        values = dict(start) | dict(zip(symbols, map(sympy.Integer, point), strict=True))
        return tuple(int(variables[i].xreplace(values)) for i in moving)

    @functools.cache
    def measure(numbers: Point) -> Point | None:
        moved = dict(zip(moving, numbers, strict=True))
        return _sizes.__wrapped__(call, tuple(moved.get(i, hint) for i, hint in enumerate(hints)))

    def measure_at(point: Point) -> Point | None:
        try:
            return measure(numbers_at(point))
        except ZeroDivisionError:
            return None

    trials = [point for point in points_around(origin) if measure_at(point) is not None]
    direct = guess_formulas(measure, numbers_at(origin), list(map(numbers_at, trials)))
    if not any(guess.misses for guess in direct):
        return [(guess.formula, False) for guess in direct]
    return [
        (second.formula, True) if second.misses < first.misses else (first.formula, False)
        for first, second in zip(direct, guess_formulas(measure_at, origin, trials), strict=True)
    ]


def _add_guard(call: str, numbers: Sequence[Any], count: int) -> None:
    shape_env = next(n.node.shape_env for n in numbers if isinstance(n, _SYMBOLIC))
    terms = tuple(map(_expression_of, numbers))
    # PyTorch refuses a guard on one size alone if the user has given that size a range.
    symbol, *others = set().union(*(term.free_symbols for term in terms)) or [None]
    if symbol is not None and symbol.is_integer and not others:
        bounds = shape_env.var_to_range[symbol]
        if bounds.upper - bounds.lower < _LONGEST_PROVED_RANGE:
            values = range(int(bounds.lower), int(bounds.upper) + 1)
            if _holds_throughout(call, count, terms, symbol, values):
                return
    holds = sympy.Eq(_guard_function(call, count)(*terms), 1, evaluate=False)
    shape_env.guards.append(ShapeGuard(holds, shape_env._get_sloc(), size_oblivious=False))


@functools.lru_cache(maxsize=1024)
def _holds_throughout(
    call: str, count: int, terms: tuple[Any, ...], symbol: Any, values: range
) -> bool:
    for value in values:
        numbers = [term.xreplace({symbol: sympy.Integer(value)}) for term in terms]
        plain = (int(n) if n.is_integer else float(n) for n in numbers)
        if not sizes_hold(call, count, *plain):
            return False
    return True


@functools.lru_cache(maxsize=1024)
def _guard_function(call: str, count: int) -> Any:
    """A function that SymPy cannot simplify, and that prints as a call of `sizes_hold`."""

    def source(self: Any, printer: Any) -> str:
        numbers = ", ".join(map(printer.doprint, self.args))
        module = f"__import__({__name__!r}, fromlist=['sizes_hold'])"
        return f"{module}.sizes_hold({call!r}, {count}, {numbers})"

    members = {
        "is_integer": True,
        # PyTorch's analysis of ranges knows nothing of this function's value either.
        "_torch_handler_name": "is_non_overlapping_and_dense_indicator",
        "_torch_sympystr": source,
        "_sympystr": source,
    }
    return type("SizesHold", (sympy.Function,), members)
