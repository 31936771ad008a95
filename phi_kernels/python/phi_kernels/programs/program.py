"""A network that can be run, measured, saved and pickled."""

from __future__ import annotations

import io
import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from phi_kernels import _native
from phi_kernels._native import Tensor
from phi_kernels.errors import ArgumentTypeError, ArgumentValueError, Error, ModelError
from phi_kernels.ir.constants import ConstantPool, fingerprint
from phi_kernels.ir.graph import Graph, TensorSpec
from phi_kernels.plugins import provider_of
from phi_kernels.programs import archive, feeds
from phi_kernels.programs.cost import CostInfo, OpCost
from phi_kernels.programs.explanation import PlanExplanation, explain
from phi_kernels.programs.passes import PASSES
from phi_kernels.programs.plan_parts import Buffer
from phi_kernels.programs.plans import (
    DEFAULT_MAX_BYTES,
    DEFAULT_MAX_PLANS,
    Plan,
    PlanCache,
    PlanCacheInfo,
)
from phi_kernels.programs.schedule import Schedule, Target
from phi_kernels.programs.specialize import Feed, check_operators, specialize, without_dead_nodes

if TYPE_CHECKING:
    from phi_kernels.readers import Source

Optimize = bool | Iterable[str]


class Program:
    """Made by `phi.load` or `phi.capture`. Several threads may run one at once.

    `optimize` is True for every pass, False for none, or the names of those to run.
    """

    def __init__(self, graph: Graph, optimize: Optimize = True) -> None:
        graph.check()
        check_operators(graph)
        self.graph = graph
        self._live_graph = without_dead_nodes(graph)
        self.passes = _chosen_passes(optimize)
        self._extras: dict[str, Any] = {}
        self._output_names = [spec.name for spec in graph.outputs]
        self._pool = ConstantPool()
        self._cache = PlanCache(DEFAULT_MAX_PLANS, DEFAULT_MAX_BYTES)
        # The inputs whose values have decided a shape or an attribute.
        self._inputs_read: tuple[int, ...] = ()
        self._last_shapes: Sequence[tuple[int, ...]] | None = None

    @property
    def inputs(self) -> tuple[TensorSpec, ...]:
        return tuple(self.graph.inputs)

    @property
    def outputs(self) -> tuple[TensorSpec, ...]:
        return tuple(self.graph.outputs)

    @property
    def metadata(self) -> dict[str, str]:
        return self.graph.metadata

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Tensor]:
        """The outputs by name. The first run for a set of shapes and hints builds its plan."""
        tensors = feeds.tensors_for(self.graph.inputs, inputs)
        _native.refuse_recorded_inputs(tensors)
        plan = self._cache.find(self._key(tensors, self._inputs_read)) or self._new_plan(tensors)
        results = plan.launch.run(tensors)
        if plan.launch.arena_bytes != plan.counted_bytes:
            self._cache.trim()
        return dict(zip(self._output_names, results, strict=True))

    def cost(self, shapes: Mapping[str, Any] | None = None, place: str = "cpu") -> CostInfo:
        """What a warm run costs, measured on a plan of its own. Give a shape or an array for each
        input; an array is needed where the values matter."""
        _, plan, tensors = self._private_plan(shapes, place)
        run = plan.launch.dry_run(tensors, timed_runs=3)
        stored = {id(constant): constant.array.nbytes for constant in plan.constants.values()}
        weight_bytes = sum(stored.values()) + run["kept_bytes"]
        rows = tuple(OpCost(*row) for row in run["rows"])
        return CostInfo(sum(row.time_ms for row in rows), run["peak_bytes"], rows, weight_bytes)

    def explain(
        self, shapes: Mapping[str, Any] | None = None, place: str = "cpu"
    ) -> PlanExplanation:
        """The steps, kernels and buffers for these inputs. Print it, or call its `draw`."""
        schedule, plan, tensors = self._private_plan(shapes, place)
        run = plan.launch.dry_run(tensors, timed_runs=1)
        rows = [OpCost(*row) for row in run["rows"]]
        buffers = [Buffer(*buffer) for buffer in run["buffers"]]
        return explain(self.graph, schedule, rows, run["transforms"], buffers)

    def with_extras(self, **extras: Any) -> Program:
        """This program, with these extras on each operator that lists them and has not set them."""
        settings = _native.ScopeSettings.of_extras(extras)  # Refuses unknown names, wrong values.
        if tensors := [name for name, value in extras.items() if hasattr(value, "shape")]:
            raise ArgumentTypeError(f"with_extras: {tensors[0]} is an array; expected an attribute")
        return _restore(self.graph, self._settings() | {"extras": self._extras | settings.extras})

    def set_cache_limit(self, plans: int | None = None, bytes: int | None = None) -> None:
        """Bounds the number of cached plans, and the total size of their arenas."""
        for name, limit in (("plans", plans), ("bytes", bytes)):
            if limit is not None and not (isinstance(limit, int) and limit >= 0):
                raise ArgumentValueError(
                    f"set_cache_limit: {name} is {limit!r}; expected 0 or more"
                )
        self._cache.max_plans = self._cache.max_plans if plans is None else plans
        self._cache.max_bytes = self._cache.max_bytes if bytes is None else bytes
        self._cache.trim()

    def cache_info(self) -> PlanCacheInfo:
        return self._cache.info()

    def clear_cache(self) -> None:
        """Frees the plans, with their folded and packed weights."""
        self._cache.clear()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one file, which `phi.load` reads."""
        archive.save(path, self.graph, self._settings())

    def __reduce__(self) -> tuple[Any, ...]:
        file = io.BytesIO()
        archive.write(file, self.graph, self._settings())
        return unpickle, (file.getvalue(),)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, specs)) for specs in (self.inputs, self.outputs))
        return f"Program(({inputs}) -> ({outputs}), {len(self.graph.nodes)} operators)"

    def _settings(self) -> dict[str, Any]:
        ops = sorted(self.graph.operators())
        plugins = {op: plugin for op in ops if (plugin := provider_of(op))}
        return {
            # True, so that a later release adds its new passes.
            "optimize": True if self.passes == tuple(PASSES) else list(self.passes),
            "extras": self._extras,
            "cache_limit": [self._cache.max_plans, self._cache.max_bytes],
            **({"plugins": plugins} if plugins else {}),
        }

    def _key(self, tensors: list[Tensor], read: tuple[int, ...]) -> Hashable:
        values = tuple((i, fingerprint(tensors[i].numpy())) for i in read) if read else ()
        return _native.launch_key(tensors), values

    def _new_plan(self, tensors: list[Tensor]) -> Plan:
        given = [feeds.feed_of(tensor) for tensor in tensors]
        schedule = self._schedule(given, tensors[0].place if tensors else "cpu", self._pool)
        names = schedule.builder.inputs_read
        read = {i for i, spec in enumerate(self.graph.inputs) if spec.name in names}
        self._inputs_read = all_read = tuple(sorted(read.union(self._inputs_read)))
        self._last_shapes = [feed.shape for feed in given]
        return self._cache.insert(self._key(tensors, all_read), Plan(schedule))

    def _private_plan(
        self, shapes: Mapping[str, Any] | None, place: str
    ) -> tuple[Schedule, Plan, list[Tensor]]:
        shapes = self._likely_shapes() if shapes is None else shapes
        given = feeds.shapes_or_tensors_for(self.graph.inputs, shapes)
        place = next((feed.tensor.place for feed in given if feed.tensor is not None), place)
        tensors = [feeds.stand_in(feed, place) for feed in given]
        schedule = self._schedule(given, tensors[0].place if tensors else "cpu", ConstantPool())
        return schedule, Plan(schedule), tensors

    def _schedule(self, given: list[Feed], place: str, pool: ConstantPool) -> Schedule:
        feeds.check(self.graph, given)
        target = Target(place, *_native.launch_settings(place != "cpu"))
        extras = _native.ScopeSettings.of_open_hints().extras | self._extras
        return specialize(self._live_graph, given, pool, target, self.passes, extras)

    def _likely_shapes(self) -> dict[str, Any]:
        """Those of the newest plan, or else the declared ones with a batch of 1."""
        if self._last_shapes is not None:
            return {s.name: shape for s, shape in zip(self.inputs, self._last_shapes, strict=True)}
        shapes = {}
        for spec in self.inputs:
            if spec.shape is None or not all(isinstance(size, int) for size in spec.shape[1:]):
                raise ArgumentValueError(f"the input {spec} varies; give its shape by name")
            shapes[spec.name] = [size if isinstance(size, int) else 1 for size in spec.shape]
        return shapes


def load(path: Source, optimize: Optimize | None = None) -> Program:
    """Reads a saved program, an ONNX model or a Paddle inference model.

    The first two may be given as bytes, and ONNX as a `ModelProto`, which is left as it is.
    `optimize` is as for `Program`. The default is every pass, or what a saved program had.
    """
    chosen = {} if optimize is None else {"optimize": _chosen_passes(optimize)}
    if isinstance(path, (bytes, bytearray, memoryview)):
        if (path := bytes(path)).startswith(archive.MAGIC):
            return _read(io.BytesIO(path), "the saved program", chosen)
    elif isinstance(path, (str, os.PathLike)) and os.path.isfile(path):
        with open(path, "rb") as file:
            if file.read(len(archive.MAGIC)) == archive.MAGIC:
                return _read(file, os.fspath(path), chosen)

    from phi_kernels import readers

    return Program(readers.read_model(path), chosen.get("optimize", True))


def unpickle(saved: bytes) -> Program:
    """Pickles name this function, so it must not move."""
    return _read(io.BytesIO(saved), "the pickled program", {})


def _read(file: Any, label: str, overrides: dict[str, Any]) -> Program:
    graph, settings = archive.read(file, label)
    try:
        return _restore(graph, settings | overrides)
    except (Error, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelError(f"{label}: {error}") from None


def _restore(graph: Graph, settings: Mapping[str, Any]) -> Program:
    check_operators(graph, settings.get("plugins", {}))
    program = Program(graph, settings["optimize"])
    program._extras = dict(settings["extras"])
    program.set_cache_limit(*settings["cache_limit"])
    return program


def _chosen_passes(optimize: Optimize) -> tuple[str, ...]:
    if isinstance(optimize, bool):
        return tuple(PASSES) if optimize else ()
    is_list = isinstance(optimize, Iterable) and not isinstance(optimize, str)
    names = list(optimize) if is_list else [optimize]
    if unknown := [name for name in names if name not in PASSES]:
        raise ArgumentValueError(
            f"optimize names {unknown[0]!r}; expected True, False, or some of {', '.join(PASSES)}"
        )
    return tuple(name for name in PASSES if name in names)
