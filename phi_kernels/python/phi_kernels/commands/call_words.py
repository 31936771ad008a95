"""A call of an operator, as the words of a command line give it."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from phi_codegen.cli import CommandError
from phi_kernels import registry

_SHAPE = re.compile(r"(?P<sizes>\(\)|\d+(?:[x,]\d+)*)(?::(?P<dtype>\w+))?")

# Makes a tensor of a shape, and of a dtype if the word names one.
Fill = Callable[[list[int], str | None], Any]


def parse_call(op: str, words: Sequence[str], fill: Fill) -> tuple[list[Any], dict[str, Any]]:
    """The positional arguments and the keywords."""
    types = {argument.name: argument.type for argument in registry.schema(op).args}
    in_order = iter(list(types.values()))
    types |= registry.extra_types(op)
    positional: list[Any] = []
    keywords: dict[str, Any] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not equals:
            positional.append(_value(word, next(in_order, ""), fill))
        elif name in keywords:
            raise CommandError(f"{name} is given twice")
        else:
            keywords[name] = _value(text, types.get(name, ""), fill)
    return positional, keywords


def _value(text: str, spec_type: str, fill: Fill) -> Any:
    if spec_type == "Tensor[]" and text != "None":
        return [_tensor(item.strip(), fill) for item in text.strip("[]").split(",")]
    return _tensor(text, fill) if spec_type == "Tensor" else _literal(text)


def _tensor(text: str, fill: Fill) -> Any:
    if text == "None":
        return None
    shape = _SHAPE.fullmatch(text)
    if not shape and not text.endswith(".npy"):
        raise CommandError(f"{text!r} is neither a shape, such as 2x3 or 2x3:int8, nor a .npy file")
    try:
        if not shape:
            return np.load(text, allow_pickle=False)
        sizes = [int(size) for size in re.findall(r"\d+", shape["sizes"])]
        return fill(sizes, shape["dtype"])
    except (ValueError, EOFError, MemoryError) as error:
        raise CommandError(f"{text}: {error}") from error


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text
