"""Show which kernel serves a call, and why. The call is run once.

A tensor is a shape such as 1x3x224x224, with :DTYPE after it unless it is float32, or a .npy file.
The shape of a 0-d tensor is (). Any other value is a Python literal or a bare word.

  phi-kernels explain conv2d 1x3x224x224 64x3x7x7 strides=2 paddings=3 Bias=64
  phi-kernels explain pool2d 1x8x10x10 kernel_size=3 adaptive=True pooling_type=avg
"""

from __future__ import annotations

import argparse
import ast
import contextlib
import json
import re
from typing import Any

import numpy as np

import phi_kernels as phi
from phi_codegen.cli import EXIT_FINE, CommandError
from phi_kernels import _native
from phi_kernels.commands.options import add_backend_options, errors_as_wrong_calls

_SHAPE = re.compile(r"(?P<sizes>\(\)|\d+(?:[x,]\d+)*)(?::(?P<dtype>\w+))?")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", help="an operator, such as conv2d")
    parser.add_argument(
        "values", nargs="*", default=[], metavar="[NAME=]VALUE", help="its arguments and extras"
    )
    add_backend_options(parser)
    parser.add_argument("--no-fallback", action="store_true", help="forbid other backends")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


@errors_as_wrong_calls()
def run(args: argparse.Namespace) -> int:
    for plugin in args.load:
        phi.load_plugin(plugin)
    tensor_names = _native.input_names(args.op)
    positional: list[Any] = []
    keywords: dict[str, Any] = {}
    for word in args.values:
        name, equals, text = word.partition("=")
        if not equals:
            is_tensor = len(positional) < len(tensor_names["arguments"])
            positional.append(_tensor(word) if is_tensor else _literal(word))
        elif name in keywords:
            raise CommandError(f"{name} is given twice")
        else:
            is_tensor = any(name in names for names in tensor_names.values())
            keywords[name] = _tensor(text) if is_tensor else _literal(text)

    with contextlib.ExitStack() as scopes:
        if args.backend or args.no_fallback:
            backend = args.backend or next(iter(phi.backends()))
            scopes.enter_context(phi.backend(backend, fallback=not args.no_fallback))
        explanation = phi.explain(args.op, *positional, **keywords)
    if args.json:
        fields = {**explanation._asdict(), "kernel": explanation.kernel._asdict()}
        print(json.dumps({**fields, "fallback": explanation.fallback}, indent=2))
    else:
        print(explanation)
    return EXIT_FINE


def _tensor(text: str) -> Any:
    if text == "None":
        return None
    shape = _SHAPE.fullmatch(text)
    if not shape and not text.endswith(".npy"):
        raise CommandError(f"{text!r} is neither a shape, such as 2x3 or 2x3:int8, nor a .npy file")
    try:
        if not shape:
            return np.load(text, allow_pickle=False)
        sizes = [int(size) for size in re.findall(r"\d+", shape["sizes"])]
        return phi.cast(np.ones(sizes, np.float32), shape["dtype"] or "float32")
    except (ValueError, EOFError, MemoryError) as error:
        raise CommandError(f"{text}: {error}") from error


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text
