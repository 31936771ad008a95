"""List operators, their kernels and the kernels' C++ signatures.

A signature shows the parameters after the context, with types as Paddle's headers spell them.

  phi-kernels list conv2d conv2d_grad
  phi-kernels list --yaml Paddle/paddle/phi/ops/yaml --json
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence

from phi_codegen.cli import EXIT_FINE, CommandError
from phi_codegen.commands.options import (
    add_yaml_option,
    load_with_inherited_extras,
    report_spec_problems,
)
from phi_codegen.diagnostics import did_you_mean, quote
from phi_codegen.spec import Operator, Specs

_DETAILS = """\
--json:
  Each object has op, kernels and definitions. A kernel has a name and params, each with a type and
  a name. `kernels` are those of the preferred definition in each namespace. `definitions` has every
  entry of that name, each with its file, line, namespace, extras and kernels.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _DETAILS
    parser.add_argument("ops", nargs="*", metavar="OP", help="operators to show (default: all)")
    add_yaml_option(parser)
    parser.add_argument("--json", action="store_true", help="print a JSON array, one object a name")


def run(args: argparse.Namespace) -> int:
    specs = load_with_inherited_extras(args.yaml)
    if status := report_spec_problems(specs):
        return status
    by_name: dict[str, list[Operator]] = {}
    for op in specs.definitions:
        by_name.setdefault(op.name, []).append(op)
    for name in args.ops:
        if name not in by_name:
            advice = did_you_mean(name, by_name, "leave it out to list them all")
            raise CommandError(f"no operator is named {quote(name)}; {advice}")
    groups = [by_name[name] for name in args.ops or by_name]
    if args.json:
        print("[" + ",\n ".join(json.dumps(_row(specs, group)) for group in groups) + "]")
        return EXIT_FINE
    for op in (op for group in groups for op in group):
        print(f"{op.name}  ({op.file}:{op.location.line})")
        for kernel in op.kernels:
            print(f"  {kernel.name}({', '.join(map(str, kernel.params))})")
        if not op.kernels:
            print(f"  no kernel{f'; it invokes {quote(op.invoke)}' if op.invoke else ''}")
    return EXIT_FINE


def _row(specs: Specs, definitions: Sequence[Operator]) -> dict[str, object]:
    preferred = [op for op in definitions if specs.operator(op.name, op.namespace) is op]
    return {
        "op": definitions[0].name,
        "kernels": [kernel for op in preferred for kernel in _kernels(op)],
        "definitions": [
            {
                "file": op.file,
                "line": op.location.line,
                "namespace": op.namespace,
                "extras": [extra.name for extra in specs.extras_of(op)],
                "kernels": _kernels(op),
            }
            for op in definitions
        ],
    }


def _kernels(op: Operator) -> list[dict[str, object]]:
    return [
        {
            "name": kernel.name,
            "params": [{"type": param.type, "name": param.name} for param in kernel.params],
        }
        for kernel in op.kernels
    ]
