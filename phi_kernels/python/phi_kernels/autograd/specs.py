"""What the specs say about differentiating each operator."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from phi_kernels import _native
from phi_kernels.registry import Schema, schema

# Written by the generator, from autocast.yaml, composites.yaml and the backward entries.
tables: Any = importlib.import_module("phi_kernels._training")


@dataclass(frozen=True)
class Rule:
    """An operator's gradient. Names are the forward operator's, or an output's with `_grad`."""

    forward: Schema
    reads: Mapping[str, bool]  # False if only the shape and dtype are read
    backward: Schema | None = None
    sources: tuple[str, ...] = ()  # for each argument of `backward`
    targets: tuple[str, ...] = ()  # the input of each output of `backward`
    gradients: Mapping[str, Callable[..., Any]] | None = None
    formula: Callable[..., list[Any]] | None = None


@functools.cache
def rule_for(op: str) -> Rule:
    forward = schema(op)
    if op in tables.FORMULAS:
        reads, formula = tables.FORMULAS[op]
        return Rule(forward, dict.fromkeys(reads, True), formula=formula)
    if op in tables.GRADIENTS:
        reads, gradients = tables.GRADIENTS[op]
        return Rule(forward, dict.fromkeys(reads, True), gradients=gradients)
    if forward.backward is None:
        return Rule(forward, {})
    backward = schema(forward.backward)
    renamed: dict[str, str] = tables.RENAMED.get(backward.name, {})
    names = renamed | {f"{theirs}_grad": f"{ours}_grad" for theirs, ours in renamed.items()}
    sources = tuple(names.get(arg.name, arg.name) for arg in backward.args)
    stems = (output.name.removesuffix("_grad") for output in backward.outputs)
    reads = {source: arg.needs_data for source, arg in zip(sources, backward.args, strict=True)}
    return Rule(forward, reads, backward, sources, tuple(renamed.get(stem, stem) for stem in stems))


@functools.cache
def _describe_extras(op: str) -> dict[str, dict[str, Any]]:
    return _native.describe_extras(op)


def result_changing(op: str, extras: Mapping[str, Any]) -> list[str]:
    """The names of those extras that could change the result."""
    described = _describe_extras(op)
    return [
        name
        for name, value in extras.items()
        if described[name]["changes_result"]
        and (isinstance(value, _native.Tensor) or value != described[name]["default"])
    ]


def hints(op: str, extras: Mapping[str, Any]) -> dict[str, Any]:
    """The extras that can be given to other operators without changing what they compute."""
    described = _describe_extras(op)
    return {
        name: value
        for name, value in extras.items()
        if not described[name]["changes_result"] and name != "fuse_residual_connection"
    }
