"""The operators of plug-ins that `build --target paddle` has built, for paddle:cpu."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

import phi_kernels as phi
from phi_kernels.conformance import catalog
from phi_kernels.conformance.calls import Outputs, as_arrays, map_tensors, signature_of
from phi_kernels.conformance.draw import Array
from phi_kernels.conformance.references import Arguments
from phi_kernels.paddle_build import PaddleBuild
from phi_kernels.plugin_folder import PluginFolder
from phi_kernels.registry import Meta

BACKEND = "paddle:cpu"
# By name, the Operator of each from its NAME_runtime.py.
OPERATORS: dict[str, Any] = {}
# Those that are loaded in Paddle alone, so that it must stand in for our runtime as well.
ONLY_IN_PADDLE: set[str] = set()
_OWN: set[str] = set()


def load(plugin: str, backends: list[str]) -> None:
    """As `catalog.load`. For paddle:cpu, a folder of C++ must have been built for Paddle."""
    folder = PluginFolder.at(plugin)
    if BACKEND not in backends or not os.path.isdir(plugin) or not folder.inputs():
        catalog.load(plugin)
        return
    build = PaddleBuild(folder)
    build.require_current()
    spec = importlib.util.spec_from_file_location(build.module.stem, build.module)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (ImportError, OSError) as error:
        raise phi.PluginError(f"cannot load {build.module}: {error}") from error
    module._library.functions.phi_forbid_fallback()
    OPERATORS.update(module._operators)
    _OWN.update(build.entries())
    if backends != [BACKEND]:
        catalog.load(plugin)
        return
    known = set(phi.operators())
    # This process may have the build for our own runtime already, and with it the entries.
    if build.schemas.exists() and not known.intersection(build.entries()):
        phi.load_plugin(build.schemas)
        ONLY_IN_PADDLE.update(set(phi.operators()) - known)
    if (reference := folder.root / "reference.py").is_file():
        catalog.load(reference)


def to_check(named: Sequence[str]) -> Sequence[str]:
    """The operators of a run: those that are named, or else the plug-ins'."""
    wanted = named or list(OPERATORS)
    lacking = [name for name in wanted if name in OPERATORS and not _can_check(name)]
    if lacking:
        problem = (
            f"{', '.join(lacking)} cannot be checked in Paddle, which takes an entry that our own "
            "runtime can carry, and no second gradient"
        )
        if named or lacking == wanted:
            raise phi.UnsupportedError(problem)
        print(f"note: {problem}", file=sys.stderr)
    return [name for name in wanted if name not in lacking]


def _can_check(op: str) -> bool:
    if op not in phi.operators():
        return False
    signature = signature_of(op)
    if signature.forward and signature_of(signature.forward).forward:
        return False
    return bool(OPERATORS[op].signature == (list(signature.types.items()), len(signature.outputs)))


def excuse(op: str, problem: str) -> str | None:
    """A kernel for a built-in operator may decline a call. Outside `conform`, Paddle takes it."""
    is_declined = op not in _OWN and "no kernel takes this call" in problem
    return "the plug-in's kernel declines the call" if is_declined else None


def _arguments(op: str, known: Arguments) -> tuple[list[Any], dict[str, Any]]:
    signature = signature_of(op)
    values = [
        "cpu" if kind == "Place" else known.get(name, signature.defaults.get(name))
        for name, kind in signature.types.items()
    ]
    return values, {name: value for name, value in known.items() if name not in signature.types}


def call(op: str, known: Arguments) -> Outputs:
    """On Paddle's tensors. Only the inputs that the gradient operator serves ask for one."""
    signature, schema = signature_of(op), phi.registry.schema(op)
    served = signature_of(schema.backward).outputs if schema.backward else ()
    known = {
        name: value if f"{name}_grad" in served else _detached(value)
        for name, value in known.items()
    }
    if schema.works_in_place:
        known |= {name: _cloned(known.get(name)) for name in schema.overwrites.values()}
    results = OPERATORS[op].run(*_arguments(op, known), schema.works_in_place)
    return dict(zip(signature.outputs, results, strict=True))


def _cloned(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_cloned, value))
    return None if value is None else value.clone()


def _detached(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_detached, value))
    return value.detach() if hasattr(value, "detach") else value


def outputs_of(op: str, arguments: Arguments) -> Outputs:
    """On arrays, which are not bfloat16."""
    paddle = importlib.import_module("paddle")

    def to_paddle(_: str, values: Array) -> Any:
        return paddle.to_tensor(np.array(values, order="C"))

    return as_arrays(call(op, map_tensors(arguments, to_paddle)), op, lambda out: out.numpy())


def infer_meta(op: str, /, **arguments: Any) -> list[Any]:
    """As `registry.infer_meta`."""
    signature, inferred = signature_of(op), OPERATORS[op].infer(*_arguments(op, arguments))
    groups = [[Meta(dtype=dtype, shape=shape) for dtype, shape in group] for group in inferred]
    return [
        group if name in signature.lists else next(iter(group), None)
        for name, group in zip(signature.outputs, groups, strict=True)
    ]
