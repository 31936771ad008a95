"""What the commands that run kernels share."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

import phi_kernels as phi
from phi_codegen.cli import CommandError


@contextmanager
def errors_as_wrong_calls() -> Iterator[None]:
    try:
        yield
    except phi.Error as error:
        raise CommandError(str(error)) from error


def add_backend_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backend", help="the default is onednn, if it is built")
    parser.add_argument(
        "--load", action="append", default=[], metavar="FILE", help="load a plug-in first"
    )


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)
