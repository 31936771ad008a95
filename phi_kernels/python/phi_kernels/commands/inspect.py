"""Show a model's inputs, outputs, metadata and operators.

MODEL is an .onnx file, a Paddle .json or .pdmodel, or a saved program. What phi-kernels cannot run
is listed last, and makes the exit status 1.

  phi-kernels inspect model.onnx
"""

from __future__ import annotations

import argparse
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import phi_kernels as phi
from phi_codegen import progress
from phi_codegen.cli import EXIT_FINDINGS, EXIT_FINE
from phi_codegen.diagnostics import printable
from phi_kernels.commands.options import errors_as_wrong_calls
from phi_kernels.ir.graph import TensorSpec
from phi_kernels.programs.program import SAVED_MAGIC
from phi_kernels.readers import Reading, survey

_LONGEST_VALUE = 60  # characters of a metadata value; --json has all


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="its file, folder or prefix")
    parser.add_argument(
        "--load", action="append", default=[], metavar="FILE", help="load a plug-in first"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


@errors_as_wrong_calls()
def run(args: argparse.Namespace) -> int:
    for plugin in args.load:
        phi.load_plugin(plugin)
    with progress.step(f"reading {args.model}"):
        reading = _read(args.model)
    graph = reading.graph
    operators = Counter(
        node.op.removeprefix("onnx.").removeprefix("paddle.") for node in graph.nodes
    )
    constant_bytes = sum(array.nbytes for array in graph.constants.values())
    if args.json:
        fields = {
            "format": reading.format,
            "inputs": [_as_json(spec) for spec in graph.inputs],
            "outputs": [_as_json(spec) for spec in graph.outputs],
            "metadata": graph.metadata,
            "constant_bytes": constant_bytes,
            "operators": dict(operators.most_common()),
            "unsupported": dict(reading.unsupported.most_common()),
        }
        print(json.dumps(fields, indent=2))
    else:
        print(f"{reading.format}: {len(graph.nodes)} nodes, {constant_bytes:,} bytes of constants")
        _print_section("inputs", map(str, graph.inputs))
        _print_section("outputs", map(str, graph.outputs))
        _print_section("metadata", (f"{k}: {_shortened(v)}" for k, v in graph.metadata.items()))
        for title, counts in (("operators", operators), ("cannot run", reading.unsupported)):
            _print_section(title, (f"{count:5}  {name}" for name, count in counts.most_common()))
    return EXIT_FINDINGS if reading.unsupported else EXIT_FINE


def _read(path: Path) -> Reading:
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(SAVED_MAGIC)) == SAVED_MAGIC:
                return Reading(str(path), "Saved program", phi.load(path).graph, Counter())
    return survey(path)


def _as_json(spec: TensorSpec) -> dict[str, Any]:
    dtype = None if spec.dtype is None else spec.dtype.name
    return {"name": spec.name, "shape": spec.shape, "dtype": dtype}


def _shortened(value: str) -> str:
    if len(value) <= _LONGEST_VALUE:
        return repr(value)
    return f"{value[:_LONGEST_VALUE]!r}... ({len(value):,} characters)"


def _print_section(title: str, lines: Iterable[str]) -> None:
    """A model's own text may hold anything, so control characters are escaped."""
    shown = list(map(printable, lines))
    if shown:
        print(f"\n{title}", *shown, sep="\n  ")
