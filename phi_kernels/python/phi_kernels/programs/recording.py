"""One call of a captured function: the graph so far, and what the function may not do.

A tensor is captured if it is an input or a random draw, or was computed from one. The bindings mark
its storage, send each call that takes it to `Recording.record`, and let nothing else at its values.
"""

from __future__ import annotations

import itertools
import os
import sys
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import Context
from functools import partial
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from phi_kernels import _native
from phi_kernels._native import Tensor
from phi_kernels.errors import ArgumentValueError, Error, UnsupportedError
from phi_kernels.ir.constants import fingerprint
from phi_kernels.ir.graph import Graph, Node, Ref, TensorSpec, leaves, map_leaves
from phi_kernels.ir.steps import dtype_name, signature
from phi_kernels.programs import size_checks
from phi_kernels.programs.size_probes import Captured, ShapeOf, SizeProbes, in_node_order
from phi_kernels.programs.source_lines import user_line
from phi_kernels.registry import Meta, infer_meta

Sizes = tuple[int | None, ...]

_open: dict[int, Recording] = {}
_numbers = itertools.count()


def open_recording_of(tensor: Tensor) -> Recording | None:
    mark = _native.capture_mark(tensor)
    return _open.get(mark[0]) if mark else None


def recording_of(tensor: Tensor) -> Recording:
    """That of a captured tensor, which is useless once it has ended."""
    if recording := open_recording_of(tensor):
        return recording
    reason = (
        "this tensor was kept from an earlier call of a captured function, and has no values. "
        "Return it from the function; pass state in as an input, and back as an output"
    )
    for other in reversed(list(_open.values())):
        if other.thread == threading.get_ident():
            other.refuse(reason)
    raise UnsupportedError(f"capture: {user_line()}: {reason}")


class Recording:
    """Any thread that has one of its tensors may add to it."""

    def __init__(self, specs: Sequence[TensorSpec], examples: Sequence[Tensor]) -> None:
        self.graph = Graph(list(specs))
        self.thread = threading.get_ident()
        self.lines: dict[str, str] = {}  # where each node was called, by its name
        self._number = next(_numbers)
        self._lock = threading.RLock()
        self._values: list[Captured] = []
        self._constants: dict[Hashable, Ref] = {}
        self._checked: set[Hashable] = set()
        self._sized: dict[tuple[int, str], tuple[dict[str, Any], Sequence[str]]] = {}
        self._frame: FrameType | None = None
        self._refusal: Error | None = None
        self._failure: Error | None = None
        pairs = list(zip(specs, examples, strict=True))
        self._inputs = [self._mark(x, spec.name, None in (spec.shape or ())) for spec, x in pairs]
        metas = {spec.name: Meta(x.shape, dtype_name(x.dtype)) for spec, x in pairs}
        self._probes = SizeProbes(self.graph, metas)

    def call(self, function: Callable[..., None]) -> None:
        """`function(*inputs)`. An error of ours ends it even if the function or NumPy caught it."""
        self._frame = sys._getframe()
        _open[self._number] = self
        try:
            _native.call_captured(lambda: function(*self._inputs), self.record)
        except Exception as error:
            if self._refusal is None or self._refusal is error:
                raise
        finally:
            del _open[self._number]
            caught = self._refusal or self._failure
            # These hold captured tensors, which keep every eager call off its shortest way.
            self._frame = self._refusal = self._failure = None
            self._inputs = []
        if caught:
            raise caught

    def refuse(self, reason: str) -> NoReturn:
        error = UnsupportedError(f"capture: {self._line()}: {reason}")
        self._refusal = self._refusal or error
        raise error

    def record(
        self, op: str, arguments: dict[str, Any], extras: dict[str, Any], backend: tuple[str, bool]
    ) -> list[Any]:
        """Runs a call on the examples' values, and adds it to the graph."""
        # A tape has seen the call already, or no_grad hides it.
        given = map_leaves(arguments | extras, Tensor, _native.detach)
        kwargs = map_leaves(given, Tensor, self.refer)
        sources = filter(_native.is_captured, leaves(given, Tensor))
        is_dynamic = any(self.value_of(source).is_dynamic for source in sources)
        if sized := self._sized.pop((threading.get_ident(), op), None):
            refs, unset = sized
            kwargs = {name: value for name, value in kwargs.items() if name not in unset} | refs
            is_dynamic = True
        examples = map_leaves(given, Tensor, _on_examples)
        results = self._run(op, examples, backend, is_dynamic)
        if follows_data := _has_data_dependent_size(op, examples):
            is_dynamic = True
        with self._lock:
            position = len(self.lines)
            ordered = list(leaves(in_node_order(op, results), Tensor))
            names = {id(tensor): f"%{position}.{index}" for index, tensor in enumerate(ordered)}
            if follows_data:
                self._probes.data_shapes.update((names[id(x)], x.shape) for x in ordered)
            node = Node(op, (), kwargs, tuple(names.values()), f"call {position}")
            self.graph.nodes.append(node)
            self.lines[node.name] = self._line()
            return list(
                map_leaves(results, Tensor, lambda x: self._mark(x, names[id(x)], is_dynamic))
            )

    def refer(self, tensor: Tensor) -> Ref:
        """A tensor that is not captured becomes a constant, with the values that it has now."""
        if _native.is_captured(tensor):
            return self.value_of(tensor).ref
        array = tensor.numpy()
        contents = fingerprint(array)
        with self._lock:
            if contents not in self._constants:
                ref = self._constants[contents] = Ref(f"%constant.{len(self._constants)}")
                self.graph.constants[ref.name] = np.array(array, order="C")
            return self._constants[contents]

    def refer_to_size(self, tensor: Tensor, number_in: Callable[[ShapeOf], Any]) -> Ref:
        ref = self.refer(tensor)
        self._probes.numbers[ref.name] = number_in
        return ref

    @contextmanager
    def with_attributes(
        self, op: str, refs: dict[str, Any], unset: Sequence[str]
    ) -> Iterator[None]:
        """Records this thread's next call of `op` with these attributes, and without `unset`."""
        key = threading.get_ident(), op
        self._sized[key] = refs, unset
        try:
            yield
        finally:
            self._sized.pop(key, None)

    def value_of(self, tensor: Tensor) -> Captured:
        if recording_of(tensor) is not self:
            self.refuse("this tensor belongs to another capture. Make it an input of the function")
        mark = _native.capture_mark(tensor)
        assert mark is not None
        return self._values[mark[1]]

    def probed_sizes(self, value: Captured) -> Sizes | None:
        """The shape, with None for each dynamic size. None if even the rank is dynamic."""
        if not value.is_dynamic:
            return value.shape
        if spec := self._input_spec(value):
            return tuple(size if isinstance(size, int) else None for size in spec.shape or ())
        with self._lock:
            shapes = Context().run(self._probes.shapes_of, value.ref.name)
        if any(len(shape) != len(value.shape) for shape in shapes):
            return None
        columns = zip(value.shape, *shapes, strict=True)
        return tuple(column[0] if len(set(column)) == 1 else None for column in columns)

    def read_sizes(self, value: Captured, rank_only: bool = False) -> Sizes:
        """`probed_sizes`, for a function that may depend on them: the program is held to them."""
        sizes = self.probed_sizes(value)
        if sizes is None:
            self.refuse(
                "the number of this tensor's axes depends on a dynamic size. Give squeeze only "
                "axes that are always 1"
            )
        if rank_only:
            sizes = (None,) * len(sizes)
        if value.is_dynamic and not self._input_spec(value):
            self._add_check(partial(size_checks.shape_check, value.ref, sizes))
        return sizes

    def sizes_are_equal(self, x: Captured, x_axis: int, y: Captured, y_axis: int) -> bool:
        """As on the examples. The program is held to the answer."""
        equal = x.shape[x_axis] == y.shape[y_axis]
        self._add_check(partial(size_checks.equality_check, x.ref, x_axis, y.ref, y_axis, equal))
        return equal

    def _input_spec(self, value: Captured) -> TensorSpec | None:
        return next((spec for spec in self.graph.inputs if spec.name == value.ref.name), None)

    def _add_check(self, make: partial[Node]) -> None:
        with self._lock:
            if (key := (make.func, make.args)) not in self._checked:
                self._checked.add(key)
                # It is saved with the program, which should not tell of the user's folders.
                self.graph.nodes.append(make(os.path.basename(self._line())))

    def _run(
        self, op: str, given: dict[str, Any], backend: tuple[str, bool], is_dynamic: bool
    ) -> list[Any]:
        def run() -> list[Any]:
            return Context().run(_native.run_operator, op, given, backend, (), False)

        try:
            # A random operator would otherwise be recorded again, as a draw.
            results: list[Any] = (
                _native.call_unobserved(run) if "seed" in signature(op).names else run()
            )
        except ArgumentValueError as error:
            if is_dynamic or _has_valid_shapes(op, given):
                self._failure = self._failure or UnsupportedError(
                    f"capture: {self._line()}: the function went on after an error that other "
                    f"inputs need not give, and a program has no branches. Let it pass: {error}"
                )
            raise
        return results

    def _mark(self, tensor: Tensor, name: str, is_dynamic: bool) -> Tensor:
        self._values.append(Captured(Ref(name), tensor.shape, is_dynamic))
        return _native.mark_captured(tensor, self._number, len(self._values) - 1)

    def _line(self) -> str:
        return user_line(self.thread, self._frame)


def _on_examples(tensor: Tensor) -> Tensor:
    mark = _native.capture_mark(tensor)
    return mark[2] if mark else tensor


def _has_data_dependent_size(op: str, arguments: dict[str, Any]) -> bool:
    inferred = Context().run(infer_meta, op, **arguments)
    return any(size < 0 for meta in leaves(inferred, Meta) for size in meta.shape)


def _has_valid_shapes(op: str, arguments: dict[str, Any]) -> bool:
    try:
        Context().run(_native.check_call, op, arguments)
    except Error:
        return False
    return True
