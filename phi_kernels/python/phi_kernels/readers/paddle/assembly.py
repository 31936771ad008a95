"""Builds the graph for both formats, and sorts what is stored on an operator.

A stored attribute is an argument, an extra, or without effect. Any other makes the operator
unsupported, because ignoring it could change the result.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from phi_codegen.spec import load_specs
from phi_codegen.spec.model import Extra, Specs
from phi_kernels.errors import ModelError
from phi_kernels.ir.graph import Graph, Node, Ref, TensorSpec, leaves, map_leaves
from phi_kernels.readers.paddle import lowering  # noqa: F401  It fills the table of rules.
from phi_kernels.readers.paddle.idle import is_bookkeeping, is_neutral
from phi_kernels.readers.paddle.signatures import Signature
from phi_kernels.readers.paddle.weights import read_weights
from phi_kernels.readers.reading import Reading


@functools.cache
def specs() -> Specs:
    return load_specs()


@functools.cache
def _extras_by_spelling() -> dict[str, Extra]:
    return {spelling: extra for extra in specs().extras for spelling in extra.spellings}


class Assembler:
    def __init__(self, file: Path, version: int = 0) -> None:
        self.file, self._version = file, version
        self.graph = Graph()
        self.weights: list[TensorSpec] = []
        self.unsupported: Counter[str] = Counter()
        self._quantized: set[str] = set()  # what quantize_linear and dequantize_linear read
        self._numbers = itertools.count()
        self._omitted: dict[Ref, str] = {}
        self._fetched: list[tuple[int, TensorSpec, Ref]] = []

    def fresh(self, stem: str) -> Ref:
        return Ref(f"{stem}#{next(self._numbers)}")

    def fetch(self, column: int, spec: TensorSpec, source: Ref) -> None:
        self._fetched.append((column, spec, source))

    def omit(self, op: str, results: Iterable[Ref]) -> None:
        """Notes results that we do not compute, such as a pool's index."""
        self._omitted.update(dict.fromkeys(results, op))

    def refuse(self, stored_op: str) -> None:
        self.unsupported[stored_op] += 1
        self.graph.nodes.append(Node(f"paddle.{stored_op}"))

    def add(
        self,
        op: str,
        signature: Signature,
        stored: Mapping[str, Any],
        outputs: Sequence[str],
        label: str,
    ) -> None:
        """`stored` holds the inputs and attributes, by today's names where they have one."""
        arguments = {}
        for name, value in stored.items():
            if name == "data_format" and value == "AnyLayout":
                continue
            if name in signature.types:
                arguments[name] = value
            elif not (
                is_bookkeeping(op, name) or self._take(op, signature, name, value, arguments)
            ):
                shown = name if isinstance(value, Ref) else f"{name}={value}"
                self.unsupported[f"{op} with {shown}"] += 1
        if (op == "dropout" or arguments.get("dropout_prob")) and not arguments.get(
            "is_test", True
        ):
            self.unsupported[f"{op} in training mode; call eval() before saving"] += 1
        if op in ("quantize_linear", "dequantize_linear"):
            self._quantized.update(ref.name for ref in leaves(arguments, Ref))
        _drop_idle_fusions(arguments, stored)
        self.graph.nodes.append(
            Node(f"paddle.{op}", (), arguments, tuple(outputs), label, self._version)
        )

    @staticmethod
    def _take(op: str, signature: Signature, name: str, value: Any, into: dict[str, Any]) -> bool:
        """Whether `name` is an extra of the operator, which goes `into`, or has no effect."""
        extra = _extras_by_spelling().get(name)
        if extra is None:
            return is_neutral(op, name, value)
        default = extra.default and extra.default.value
        is_default = value == (list(default) if isinstance(default, tuple) else default)
        # Old exporters wrote use_mkldnn=False on everything, and left the choice to the predictor.
        if name in ("fuse_alpha", "fuse_beta") or (
            value and (extra.name == "use_onednn" or not is_default)
        ):
            if extra.name not in signature.extras:
                return not extra.changes_result or not value
            into[extra.name] = dict(extra.flag_aliases).get(name, value)
        return True

    def finish(self, model_format: str) -> Reading:
        if not self._fetched:
            raise ModelError(
                "the file is truncated, or is not an inference model: it has no outputs"
            )
        self._name_outputs()
        read = set(_read_in(self.graph))
        self.unsupported.update(
            f"{op} with its side results" for ref, op in self._omitted.items() if ref in read
        )
        if not self.unsupported:
            self.graph.constants = read_weights(self.file, self.weights, self._quantized)
        return Reading(str(self.file), model_format, self.graph, self.unsupported)

    def _name_outputs(self) -> None:
        graph = self.graph
        computed = {name for node in graph.nodes for name in node.outputs}
        public: dict[str, str] = {}
        for _, spec, source in sorted(self._fetched, key=lambda fetched: fetched[0]):
            if spec in graph.outputs:
                continue
            graph.outputs.append(spec)
            if source.name in computed and source.name not in public:
                public[source.name] = spec.name
            elif source.name != spec.name:
                graph.nodes.append(Node("paddle.assign", (), {"x": source}, (spec.name,)))

        def renamed(ref: Ref) -> Ref:
            return Ref(public.get(ref.name, ref.name))

        graph.nodes = [
            dataclasses.replace(
                node,
                args=tuple(map_leaves(node.args, Ref, renamed)),
                kwargs=map_leaves(node.kwargs, Ref, renamed),
                outputs=tuple(public.get(name, name) for name in node.outputs),
            )
            for node in graph.nodes
        ]


def _read_in(graph: Graph) -> Iterator[Ref]:
    yield from (ref for node in graph.nodes for ref in node.refs())
    for block in graph.subgraphs():
        yield from [*_read_in(block), *(Ref(spec.name) for spec in block.outputs)]


def _drop_idle_fusions(arguments: dict[str, Any], stored: Mapping[str, Any]) -> None:
    activation = arguments.get("fuse_activation")
    # Older files have zeros for hard_swish, whose parameters were fixed then.
    if not activation or (activation == "hard_swish" and not arguments.get("fuse_alpha")):
        arguments.pop("fuse_alpha", None)
        arguments.pop("fuse_beta", None)
    if stored.get("fuse_residual_connection") is False:
        arguments.pop("ResidualData", None)
