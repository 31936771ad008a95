"""Calls a plug-in's custom operators. A copy lies beside each NAME_ops.py, and needs Paddle alone.

phi/paddle/custom_op.h describes the other half of the protocol.
"""

import collections
import ctypes
import functools
import importlib
import itertools
import numbers
import operator
import os
import random
import urllib.parse
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

paddle: Any = importlib.import_module("paddle")
_marker: Any = importlib.import_module("paddle.jit.marker")

_NOT_GIVEN = "None"
_OPEN = -1
# By phi::ErrorCode.
_ERRORS = (ValueError, TypeError, NotImplementedError, MemoryError, RuntimeError, RuntimeError)
# Sizes to try for open ones: small, with many divisors, and above any likely bound.
_TRIAL_SIZES = (12, 1, 2, 3, 7, 64, 5040, 55440, 2**20 + 1, 2**24)
_RANDOM_TRIALS = 2000
_OUTLIVE_THE_GRAPH = ("pd_op.data", "builtin.parameter")


class Meta(NamedTuple):
    dtype: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return "".join(f"{item} " for item in (self.dtype, *self.shape)) + ";"


# The tensors of each input, or of each output: none for an absent one, and several for a list.
Metas = list[list[Meta]]


def for_to_static(in_place: bool) -> Callable[[Any], Any]:
    """to_static is to record the function, not rewrite it. When it translates bytecode it would
    not see an argument change, so there an in-place call runs between two graphs."""
    if in_place:
        return lambda function: _marker.force_dynamic(_marker.unified(function))
    return lambda function: _marker.unified(function)


class Library:
    def __init__(self, path: str, built_for: str, take: str, carrier: str, read_back: str) -> None:
        """The last three name the custom operators that every library has."""
        if paddle.version.full_version != built_for:
            raise ImportError(
                f"{path} was built for Paddle {built_for}, and this is "
                f"{paddle.version.full_version}; run `phi-kernels build --target paddle` again"
            )
        # Paddle aborts the process if a second library registers the same names.
        loaded = vars(paddle).setdefault("_phi_kernels_libraries", {})
        status = os.stat(path)
        identity = (status.st_dev, status.st_ino)
        if loaded.get(take, identity) != identity:
            raise ImportError(f"another build of {path} is loaded already; restart Python")
        self.functions = ctypes.CDLL(path)
        self.take, self.carrier, self.read_back = take, carrier, read_back
        if take not in loaded:
            loaded[take] = identity
            paddle.base.core.load_op_meta_info_and_register_op(path)


class Operator:
    def __init__(
        self,
        library: Library,
        *,
        name: str,
        custom_name: str,
        args: list[tuple[str, str, str, bool]],  # name, type, element, whether None will do
        extras: list[tuple[str, str, str, Sequence[str], Sequence[tuple[str, Any]]]],
        outputs: list[tuple[str, bool, bool, int]],  # name, list?, intermediate?, overwritten arg
        result_name: str,
        spatial_rank: int,
        default_from: list[tuple[int, int]],
        has_gradient: bool,
        may_lack_outputs: bool,
    ) -> None:
        self.name, self._custom_name, self._library = name, custom_name, library
        self._args, self._extras, self._outputs = args, extras, outputs
        self._spatial_rank, self._default_from = spatial_rank, default_from
        self._has_gradient = has_gradient
        self.signature = [(name, kind) for name, kind, _, _ in args], len(outputs)
        self._needs_plan = may_lack_outputs or any(is_list for _, is_list, _, _ in outputs)
        returned = [name for name, _, intermediate, _ in outputs if not intermediate]
        self._result: Any = None
        if len(returned) != 1:
            self._result = collections.namedtuple(result_name, returned)  # type: ignore[misc]
        self._plan = library.functions[f"phi_plan_{name}"]
        self._dtypes = library.functions[f"phi_dtypes_{name}"]
        self._plan.restype = self._dtypes.restype = ctypes.c_char_p
        # to_static would translate the frames below, too, where it runs a function eagerly.
        self.call = importlib.import_module("paddle.jit.sot.utils").no_eval_frame(self._call)

    def dtypes(self) -> list[str]:
        """Those that have a kernel."""
        return list(dict.fromkeys(self._dtypes().decode().split()))

    def _call(self, values: list[Any], extras: dict[str, Any], in_place: bool = False) -> Any:
        results = self.run(values, extras, in_place)
        returned = [r for r, output in zip(results, self._outputs, strict=True) if not output[2]]
        return self._result(*returned) if self._result else returned[0]

    def run(self, values: list[Any], extras: dict[str, Any], in_place: bool = False) -> list[Any]:
        """Every output, the intermediate ones too."""
        is_eager = paddle.in_dynamic_mode()
        if not is_eager and not paddle.framework.in_pir_mode():
            raise NotImplementedError(f"{self.name}: a static graph needs FLAGS_enable_pir_api=1")
        inputs, texts = self._bind(values, extras)
        for name, value in inputs.items():
            for tensor in _members(value):
                if not isinstance(tensor, paddle.Tensor if is_eager else paddle.pir.Value):
                    kind = type(tensor).__name__
                    raise TypeError(f"{self.name}: {name} is {kind}; expected a Paddle tensor")
        given = list(inputs.values())
        targets = {i: given[out[3]] for i, out in enumerate(self._outputs) if out[3] >= 0}
        wants_gradient = paddle.is_grad_enabled() and any(map(_wants_gradient, given))
        writes = (
            in_place
            and is_eager
            and not wants_gradient
            and all(t.is_contiguous() for value in targets.values() for t in _members(value))
        )
        mode = "write" if writes else "copy" if in_place else ""

        plan, has_open_sizes = None, False
        if self._needs_plan or not is_eager:
            metas = [[_meta_of(tensor) for tensor in _members(value)] for value in given]
            has_open_sizes = any(_OPEN in meta.shape for group in metas for meta in group)
            plan = self._infer(metas, [*texts, "".join(map(_form, given)), ""], values)
        if mode == "copy" and (wants_gradient or not is_eager):
            for _, _, _, index in self._outputs:
                if index >= 0 and given[index] is not None:
                    copies = [_snapshot(self._library, t) for t in _members(given[index])]
                    given[index] = copies if isinstance(given[index], list) else copies[0]
        results = self._launch(given, texts, mode, plan, has_open_sizes)
        if in_place:
            for index, target in targets.items():
                results[index] = _overwrite(target, results[index], writes, self._library)
        return results

    def infer(self, values: list[Any], extras: dict[str, Any]) -> Metas:
        """InferMeta alone. Anything with a dtype and a shape can stand for a tensor."""
        inputs, texts = self._bind(values, extras)
        metas = [[_meta_of(tensor) for tensor in _members(value)] for value in inputs.values()]
        return self._infer(metas, [*texts, "".join(map(_form, inputs.values())), ""], values)

    def _bind(self, values: list[Any], extras: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """The inputs by name, and the attributes as text."""
        values = list(values)
        for source, target in self._default_from:
            if values[target] is None or np.size(values[target]) == 0:
                values[target] = values[source]
        items = [(*arg, value) for arg, value in zip(self._args, values, strict=True)]
        for name, kind, element, aliases, flags in self._extras:
            spelt = [extras.get(spelling) for spelling in (name, *aliases)]
            spelt += [value for flag, value in flags if extras.get(flag)]
            chosen = [value for value in spelt if value is not None] or [None]
            if any(value is not chosen[0] and value != chosen[0] for value in chosen[1:]):
                raise ValueError(f"{self.name}: the spellings of {name} give it different values")
            items.append((name, kind, element, True, chosen[0]))
        inputs, texts = {}, []
        for name, kind, element, takes_none, value in items:
            try:
                if value is None and not takes_none:
                    raise TypeError
                if element != "tensor":
                    texts.append(_encode(value, kind, element, self._spatial_rank))
                elif value is not None and isinstance(value, list | tuple) != (kind == "Tensor[]"):
                    raise TypeError
                else:
                    inputs[name] = list(value) if isinstance(value, tuple) else value
            except (TypeError, AttributeError):
                shown = repr(value) if isinstance(value, str | float) else type(value).__name__
                raise TypeError(f"{self.name}: {name} is {shown}; expected {kind}") from None
        return inputs, texts

    def _launch(
        self, given: list[Any], texts: list[str], mode: str, plan: Metas | None, is_open: bool
    ) -> list[Any]:
        is_eager = paddle.in_dynamic_mode()
        run = paddle._C_ops._run_custom_op
        tensors, lists, forms = [], [], ""
        for (_, kind, *_), value in zip(self._tensor_specs(), given, strict=True):
            form = _form(value)
            if form != "t":
                placeholder = paddle.zeros([1], "float32")
                value = [placeholder] if kind == "Tensor[]" else placeholder
            elif self._has_gradient and not is_eager and kind == "Tensor" and not value.shape:
                form, value = "s", paddle.unsqueeze(paddle.assign(value), 0)
            forms += form.upper() if _wants_gradient(value) else form
            if kind == "Tensor[]":
                # Or the backward pass would wait for a gradient that comes by the carrier.
                lists.append([tensor.detach() for tensor in value] if is_eager else value)
                if self._has_gradient and _wants_gradient(value):
                    flat = Meta(_dtype_name(value[0].dtype), (_OPEN,))
                    (value,) = run(self._library.carrier, value, str(flat))
                else:
                    value = paddle.zeros([1], "float32")
            tensors.append(value)
        mark, planned = "?" * is_open, ""
        for (_, is_list, _, _), metas in zip(self._outputs, plan or (), strict=False):
            if is_list:
                flat = Meta(metas[0].dtype if metas else "float32", (_OPEN,))
                planned += f"{flat}{Meta('int64', (_OPEN, _OPEN))}"
            else:
                planned += str(metas[0] if metas else Meta("float32", (1,)))
        tensors = tensors + lists or [paddle.zeros([1], "float32")]
        slots = iter(run(self._custom_name, *tensors, *texts, forms, mode, planned + mark))
        results: list[Any] = []
        for index, (_, is_list, _, overwritten) in enumerate(self._outputs):
            result = next(slots)
            if is_list:
                assert plan is not None
                table = next(slots)
                table.stop_gradient = True
                members = [] if mode == "write" and overwritten >= 0 else plan[index]
                result = [
                    run(self._library.take, result, table, str(i), f"{meta}{mark}")[0]
                    for i, meta in enumerate(members)
                ]
            results.append(result if is_list or plan is None or plan[index] else None)
        return results

    def _tensor_specs(self) -> list[Any]:
        return [item for item in (*self._args, *self._extras) if item[2] == "tensor"]

    def _infer(self, inputs: Metas, texts: list[str], values: list[Any]) -> Metas:
        def infer(metas: Metas) -> Metas:
            lines = [*texts, *("".join(map(str, group)) for group in metas)]
            answer = self._plan("".join(f"{line}\n" for line in lines).encode())
            text = answer.decode(errors="replace")
            if text.startswith("!"):
                raise _ERRORS[int(text[1])](f"{self.name}: {text[2:]}")
            groups = ([item.split() for item in line.split(";")[:-1]] for line in text.splitlines())
            return [[Meta(t[0], tuple(map(int, t[1:]))) for t in group] for group in groups]

        if not any(_OPEN in meta.shape for group in inputs for meta in group):
            return infer(inputs)
        wholes = [item for value in values for item in _members(value) if type(item) is int]
        return _infer_with_open_sizes(self.name, infer, inputs, wholes)


def _infer_with_open_sizes(
    name: str, infer: Callable[[Metas], Metas], inputs: Metas, hints: list[int]
) -> Metas:
    """InferMeta needs real sizes, so it is run with many. An output's size is known if every run
    that InferMeta accepts gives the same. The kernel checks that against the real result."""
    sizes = [size for group in inputs for meta in group for size in meta.shape]
    known = [size for size in (*sizes, *hints) if size > 0]
    pool = list(dict.fromkeys([*_TRIAL_SIZES, *known, *(2 * size for size in known)]))
    axes = [
        (axis, axis - len(meta.shape))
        for group in inputs
        for meta in group
        for axis, size in enumerate(meta.shape)
        if size == _OPEN
    ]
    # Open sizes that an operator may tie together: all, those of one axis, and each alone.
    groups = [set(range(len(axes))), *({i} for i in range(len(axes)))]
    groups += [
        {i for i, it in enumerate(axes) if it[end] == axis[end]} for axis in axes for end in (0, 1)
    ]
    groups = [set(group) for group in dict.fromkeys(map(frozenset, groups))]
    accepted: dict[tuple[int, ...], Metas] = {}
    refusals: list[Exception] = []

    def accepts(trial: tuple[int, ...]) -> bool:
        left = iter(trial)
        filled = [
            [Meta(m.dtype, tuple(next(left) if s == _OPEN else s for s in m.shape)) for m in group]
            for group in inputs
        ]
        try:
            accepted[trial] = infer(filled)
        except _ERRORS as error:
            refusals[:] = refusals or [error]
        return trial in accepted

    def around(base: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        for group, size in itertools.product(groups, pool):
            yield tuple(size if i in group else held for i, held in enumerate(base))

    def at_random() -> Iterator[tuple[int, ...]]:
        choices, trial = random.Random(0), [pool[0]] * len(axes)
        for _ in range(_RANDOM_TRIALS):
            for group in choices.choices(groups, k=3):
                size = choices.choice(known if known and choices.random() < 0.5 else pool)
                trial = [size if i in group else held for i, held in enumerate(trial)]
            yield tuple(trial)

    # A size of 1 may pass only by broadcasting, so a start without any is tried first.
    starts = sorted([*around((pool[0],) * len(axes)), *at_random()], key=lambda trial: 1 in trial)
    start = next(filter(accepts, starts), None)
    if start is None:
        raise type(refusals[0])(f"{refusals[0]} (with {pool[0]} for each size of -1)")

    def outline(outputs: Metas) -> list[list[tuple[str, int]]]:
        return [[(meta.dtype, len(meta.shape)) for meta in group] for group in outputs]

    # At once, or a list with a member for each element would grow with the trials.
    for trial in filter(accepts, around(start)):
        if outline(accepted[trial]) != outline(accepted[start]):
            raise ValueError(f"{name}: its outputs' number, rank or dtype depends on a size of -1")
    # A size that never moved is pinned by a known one, or tied to others in a way that was missed.
    is_explored = all(
        len(set(tried)) > 1 or tried[0] in known for tried in zip(*accepted, strict=True)
    )

    results = list(accepted.values())

    def merged(metas: Sequence[Meta]) -> Meta:
        columns = zip(*(meta.shape for meta in metas), strict=True)
        shape = (c[0] if is_explored and len(set(c)) == 1 else _OPEN for c in columns)
        return Meta(metas[0].dtype, tuple(shape))

    return [list(map(merged, zip(*groups, strict=True))) for groups in zip(*results, strict=True)]


def _overwrite(target: Any, result: Any, is_written: bool, library: Library) -> Any:
    """Returns the target, which then holds the result."""
    if is_written:
        for tensor in _members(target):
            tensor._bump_inplace_version()
        return target
    assign = paddle.assign if paddle.in_dynamic_mode() else functools.partial(_store, library)
    written = [assign(*pair) for pair in zip(_members(result), _members(target), strict=True)]
    return written if isinstance(target, list) else next(iter(written), None)


def _snapshot(library: Library, tensor: Any) -> Any:
    """A tensor as it is before it is overwritten, which the gradient reads.

    A graph's passes take a parameter for a constant, and two reads of an input for one. They leave
    alone what depends on a random number, and this one's seed spares the global generator.
    """
    if paddle.in_dynamic_mode() or not tensor.stop_gradient:
        return paddle.assign(tensor)
    noise = paddle.uniform([1], "float32", seed=1)
    planned = str(_meta_of(tensor))
    return paddle._C_ops._run_custom_op(library.read_back, [noise], tensor, planned)[0]


def _store(library: Library, value: Any, target: Any) -> Any:
    """In a graph, `target` comes to mean `value`. Memory is written only if it outlives the graph,
    since the backward pass may still read any other.
    """
    source = target.get_defining_op()
    if source is None or source.get_parent_block() != value.get_defining_op().get_parent_block():
        raise NotImplementedError(
            "in a graph, a branch or loop can overwrite only a tensor that it has made; "
            "assign the result of the form without `_`"
        )
    outlives = source.name() in _OUTLIVE_THE_GRAPH
    if outlives or source.name().endswith(library.read_back):
        stored = paddle._C_ops.assign_out_(value, target if outlives else source.operand_source(1))
        stored.stop_gradient = True
        # Paddle's passes would drop an assignment that nothing reads, or go on to compute in its
        # target. They do neither to what a custom operator reads.
        planned = str(_meta_of(value))
        (value,) = paddle._C_ops._run_custom_op(library.read_back, [value], stored, planned)
    if importlib.import_module("paddle.base.dygraph.base").in_to_static_mode():
        recorder = importlib.import_module("paddle.jit.dy2static.parameter_recorder")
        program, held = paddle.static.default_main_program(), paddle.pir.Value()
        held.value_assign(target)  # The map must not see it change below.
        recorder._global_inplace_map.add(program, held, value)
    elif outlives and not value.stop_gradient:
        raise NotImplementedError("outside to_static, an overwritten input has no gradient")
    if not outlives:  # The graph's own list of inputs holds the same objects.
        target.value_assign(value)
    return value


def _members(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _form(value: Any) -> str:
    return "n" if value is None else "t" if _members(value) else "e"


def _wants_gradient(value: Any) -> bool:
    return any(not tensor.stop_gradient for tensor in _members(value))


def _meta_of(tensor: Any) -> Meta:
    return Meta(_dtype_name(tensor.dtype), tuple(tensor.shape))


def _dtype_name(dtype: Any) -> str:
    if isinstance(dtype, paddle.base.core.VarDesc.VarType):
        dtype = paddle.pir.core.vartype_to_datatype[dtype]
    if isinstance(dtype, paddle.base.core.DataType):
        return str(dtype.name).lower()
    return str(dtype) if dtype in ("bfloat16", "undefined") else np.dtype(dtype).name


def _encode(value: Any, kind: str, element: str, spatial_rank: int) -> str:
    """As phi/paddle/attributes.h reads it."""
    if value is None:
        return _NOT_GIVEN
    if isinstance(value, np.ndarray | np.generic | paddle.Tensor):
        value = value.tolist()
    if kind.endswith("[]") or kind == "IntArray":
        items = value if isinstance(value, list | tuple | range) else [value] * spatial_rank
        if any(item is None for item in items):
            raise TypeError
        return "".join(f"{_encode(item, '', element, 1)} " for item in items)
    if element == "data_type":
        return _dtype_name(value)
    if element == "place":
        return "cpu" if value == "cpu" or value.is_cpu_place() else "another device"
    if element in ("string", "data_layout"):
        if not isinstance(value, str):
            raise TypeError
        return "'" + urllib.parse.quote(value, safe="")
    if not isinstance(value, numbers.Real):
        raise TypeError
    if element == "bool":
        if value not in (0, 1):
            raise TypeError
        return str(bool(value))
    if element == "scalar" and isinstance(value, int):
        return str(value)
    return str(int(operator.index(value))) if element == "int" else repr(float(value))  # type: ignore[arg-type]
