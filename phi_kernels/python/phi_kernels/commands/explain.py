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
import contextlib
import json

import numpy as np

import phi_kernels as phi
from phi_codegen.cli import EXIT_FINE
from phi_kernels.commands.call_words import parse_call
from phi_kernels.commands.options import add_backend_options, errors_as_wrong_calls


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
    positional, keywords = parse_call(args.op, args.values, _ones)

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


def _ones(sizes: list[int], dtype: str | None) -> phi.Tensor:
    return phi.cast(np.ones(sizes, np.float32), dtype or "float32")
