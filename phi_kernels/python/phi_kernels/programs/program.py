"""A network that can be run, measured, saved and pickled."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from phi_kernels import _native, caches
from phi_kernels._native import Tensor
from phi_kernels.errors import ArgumentTypeError, ArgumentValueError, Error, ModelError
from phi_kernels.ir.graph import Graph, TensorSpec
from phi_kernels.plugins import provider_of
from phi_kernels.programs import feeds
from phi_kernels.programs.lowering import Feed, check_operators
from phi_kernels.programs.passes import PASSES
from phi_kernels.programs.plan_cache import PlanCache, PlanCacheInfo
from phi_kernels.programs.running import Runner
from phi_kernels.programs.stages import Stage

if TYPE_CHECKING:
    from phi_kernels.programs.cost import CostInfo
    from phi_kernels.programs.dry_runs import DryRunner
    from phi_kernels.programs.explanation import PlanExplanation
    from phi_kernels.readers import Source

Optimize = bool | Iterable[str]

SAVED_MAGIC = b"PK\x03\x04"  # as in every zip file


class Program:
    """Made by `phi.load` or `phi.capture`. Several threads may run one at once.

    `optimize` is True for every pass, False for none, or the names of those to run.
    """

    def __init__(self, graph: Graph, optimize: Optimize = True) -> None:
        graph.check()
        check_operators(graph)
        self.graph = graph
        self.passes = _chosen_passes(optimize)
        self._extras: dict[str, Any] = {}
        self._output_names = [spec.name for spec in graph.outputs]
        self._cache = PlanCache(Stage.of(graph))
        caches.watch(self._cache)
        self._runner = Runner(graph, self._cache, self.passes, self._extras)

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
        """The outputs by name. The first run builds a plan, which serves other shapes too."""
        tensors = feeds.tensors_for(self.graph.inputs, inputs)
        _native.refuse_recorded_inputs(tensors)
        return dict(zip(self._output_names, self._runner.run(tensors), strict=True))

    def cost(self, shapes: Mapping[str, Any] | None = None, place: str = "cpu") -> CostInfo:
        """What a warm run costs, measured on a plan of its own. Give a shape or an array for each
        input; an array is needed where the values matter. By default they are those of the latest
        run, or else the declared ones with a batch of 1. Times are from the fastest of three runs.
        """
        return self._dry_runner(timed_runs=3).cost(*self._feeds_and_place(shapes, place))

    def explain(
        self, shapes: Mapping[str, Any] | None = None, place: str = "cpu"
    ) -> PlanExplanation:
        """The steps, kernels and buffers for these inputs. Print it, or call its `draw`."""
        from phi_kernels.programs.explanation import explain

        runner = self._dry_runner(timed_runs=1)
        return explain(runner.measure(*self._feeds_and_place(shapes, place)), self._output_names)

    def with_extras(self, **extras: Any) -> Program:
        """This program, with these extras on each operator that lists them and has not set them."""
        settings = _native.ScopeSettings.of_extras(extras)  # Refuses unknown names, wrong values.
        if tensors := [name for name, value in extras.items() if hasattr(value, "shape")]:
            raise ArgumentTypeError(f"with_extras: {tensors[0]} is an array; expected an attribute")
        return _restore(self.graph, self._settings() | {"extras": self._extras | settings.extras})

    def set_cache_limit(self, plans: int | None = None, bytes: int | None = None) -> None:
        """Bounds the number of cached plans, and the memory that they hold beside the weights."""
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
        from phi_kernels.programs import archive

        archive.save(path, self.graph, self._settings())

    def __reduce__(self) -> tuple[Any, ...]:
        from phi_kernels.programs import archive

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

    def _dry_runner(self, timed_runs: int) -> DryRunner:
        from phi_kernels.programs.dry_runs import DryRunner  # A first answer does without it.

        return DryRunner(self.graph, self.passes, self._extras, timed_runs)

    def _feeds_and_place(
        self, shapes: Mapping[str, Any] | None, place: str
    ) -> tuple[list[Feed], str]:
        shapes = self._likely_shapes() if shapes is None else shapes
        given = feeds.shapes_or_tensors_for(self.graph.inputs, shapes)
        return given, next((feed.tensor.place for feed in given if feed.tensor is not None), place)

    def _likely_shapes(self) -> dict[str, Any]:
        """Those of the latest run, or else the declared ones with a batch of 1."""
        if plan := max(self._cache.first, key=lambda plan: plan.last_use, default=None):
            return dict(zip(self._cache.first.input_names, plan.latest_shapes(), strict=True))
        shapes = {}
        for spec in self.inputs:
            if spec.shape is None or not all(isinstance(size, int) for size in spec.shape[1:]):
                raise ArgumentValueError(f"the input {spec} varies; give its shape by name")
            shapes[spec.name] = [size if isinstance(size, int) else 1 for size in spec.shape]
        return shapes


def load(path: Source, optimize: Optimize | None = None) -> Program:
    """Reads a saved program, an ONNX model or a Paddle inference model.

    The first two may be given as bytes, and ONNX as a `ModelProto`, which is left as it is.
    `optimize` is as for `Program`. The default is every pass, or what a saved program had. If a
    prefix has both of Paddle's formats, the `.json` is read. A stored bool is true for any byte but
    0, and a byte of a name that is not UTF-8 is spelled as an escape.

    Each of these is a ModelError:

    - ONNX functions that expand to over 250,000 nodes or 2 GiB, or call 100 deep.
    - Nesting beyond protobuf's 100 messages, Python's recursion limit in Paddle's JSON, or 160
      levels in a saved program.
    - External data whose distinct ranges add up to over twice its file, or that lies outside the
      model's folder. A link counts as outside, unless the model is itself a link into the same
      folder, as in a Hugging Face cache.

    An ONNX model gets ONNX's answers:

    - `auto_pad` keeps a dilation, and `ceil_mode` drops a window that starts after the input. A
      dilated AveragePool with `count_include_pad` counts the overhang, unlike ONNX Runtime's.
    - A pool's window that is too long by less than a stride gives one element, and by less than two
      none. So does Paddle's.
    - A nearest Resize takes positions as exact fractions, with 0.6 as 3/5. Of integers, a linear
      one is cut towards 0, and a cubic or antialiased one is rounded and held in range; these two
      refuse int64.
    - Integers wrap around. A root, a logarithm or a fractional attribute is taken in float64, and
      the result is cut towards 0.
    - A random node with a seed repeats its numbers, which are not ONNX Runtime's. One without draws
      from the generator of `phi.seed`.

    Where ONNX Runtime departs from an operator's definition, we follow the definition: in
    QLinearAveragePool with `ceil_mode` and `count_include_pad`, and in MatMulNBits with `g_idx` and
    packed zero points.

    A Paddle model gets Paddle's:

    - `log`, `sqrt` and their like give float32 for integers.
    - An interpolation's float32 scale gives a float32 product, so 10 times 0.7 is 7.
    - In a file from before Paddle 3, a backward slice that ends at -1 includes the first element.
    - `quantize_linear` ignores its zero point, and with `only_observer` passes its input on. A PIR
      file gives what its layer gave before saving, which Paddle 3.3.1 itself does not.
    - An `unbind` has its declared number of parts, which is at most 65,536.
    - A stored extra, such as `fuse_activation`, applies. `use_mkldnn=False` does not, because old
      exporters wrote it on every operator.
    """
    chosen = {} if optimize is None else {"optimize": _chosen_passes(optimize)}
    if isinstance(path, (bytes, bytearray, memoryview)):
        if (path := bytes(path)).startswith(SAVED_MAGIC):
            return _read(io.BytesIO(path), "the saved program", chosen)
    elif isinstance(path, (str, os.PathLike)) and os.path.isfile(path):
        with open(path, "rb") as file:
            if file.read(len(SAVED_MAGIC)) == SAVED_MAGIC:
                return _read(file, os.fspath(path), chosen)

    from phi_kernels import readers

    return Program(readers.read_model(path), chosen.get("optimize", True))


def unpickle(saved: bytes) -> Program:
    """Pickles name this function, so it must not move."""
    return _read(io.BytesIO(saved), "the pickled program", {})


def _read(file: Any, label: str, overrides: dict[str, Any]) -> Program:
    from phi_kernels.programs import archive  # Other formats do without zipfile's import.

    graph, settings = archive.read(file, label)
    try:
        return _restore(graph, settings | overrides)
    except (Error, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelError(f"{label}: {error}") from None


def _restore(graph: Graph, settings: Mapping[str, Any]) -> Program:
    check_operators(graph, settings.get("plugins", {}))
    program = Program(graph, settings["optimize"])
    program._extras.update(settings["extras"])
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
