"""Show which kernel serves a call, and why. The call is run once.

A tensor is a shape such as 1x3x224x224, with :DTYPE after it unless it is float32, or a .npy file.
The shape of a 0-d tensor is (), and a list of tensors stands in brackets. Any other value is a
Python literal or a bare word.

  phi-kernels explain conv2d 1x3x224x224 64x3x7x7 strides=2 paddings=3 Bias=64
  phi-kernels explain pool2d 1x8x10x10 kernel_size=3 adaptive=True pooling_type=avg
  phi-kernels explain concat "[2x3, 2x5]" axis=1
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
from phi_kernels.registry import schema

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
    types = {argument.name: argument.type for argument in schema(args.op).args}
    in_order = iter(list(types.values()))
    types |= dict.fromkeys(_native.input_names(args.op)["extras"], "Tensor")
    positional: list[Any] = []
    keywords: dict[str, Any] = {}
    for word in args.values:
        name, equals, text = word.partition("=")
        if not equals:
            positional.append(_value(word, next(in_order, "")))
        elif name in keywords:
            raise CommandError(f"{name} is given twice")
        else:
            keywords[name] = _value(text, types.get(name, ""))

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


def _value(text: str, spec_type: str) -> Any:
    if spec_type == "Tensor[]" and text != "None":
        return [_tensor(item.strip()) for item in text.strip("[]").split(",")]
    return _tensor(text) if spec_type == "Tensor" else _literal(text)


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
