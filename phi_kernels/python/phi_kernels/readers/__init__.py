"""Reads ONNX and Paddle inference models into a `Graph`, and lowers their operators to ours."""

from __future__ import annotations

import functools
import importlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from phi_kernels.errors import ArgumentTypeError, ModelError
from phi_kernels.ir import collector
from phi_kernels.readers.reading import Reading, errors_naming, with_text_names

if TYPE_CHECKING:
    import onnx

    from phi_kernels.ir.builder import Lowering
    from phi_kernels.ir.graph import Graph

__all__ = ["Reading", "Source", "lowering_of", "read_model", "survey"]

Source: TypeAlias = "str | os.PathLike[str] | bytes | bytearray | memoryview | onnx.ModelProto"

_READERS = {
    ".onnx": "onnx.model",
    ".json": "paddle.pir",
    ".pdmodel": "paddle.legacy",
}
_PADDLE_SUFFIXES = (".json", ".pdmodel")


def read_model(source: Source) -> Graph:
    """The graph of an .onnx, .json or .pdmodel file, or of an ONNX model in memory.

    A Paddle model may also be named by its prefix or its .pdiparams, and any model by a folder that
    holds no other. Raises UnsupportedError with everything in it that we cannot run, and ModelError
    for a damaged file.
    """
    return survey(source).runnable()


def survey(source: Source, data_folder: Path | None = None) -> Reading:
    """As `read_model`, but lists what we cannot run instead of raising.

    `data_folder` holds the external data of a model that is in memory.
    """
    if isinstance(source, (str, os.PathLike)):
        file = _model_file(Path(source))
        label, reader = str(file), _READERS.get(file.suffix.lower(), _READERS[".onnx"])
        arguments: tuple[object, ...] = (file,)
    elif isinstance(source, (bytes, bytearray, memoryview)):
        label, reader, arguments = "the model", _READERS[".onnx"], (bytes(source), data_folder)
    elif isinstance(source, getattr(sys.modules.get("onnx"), "ModelProto", ())):
        label, reader, arguments = "the model", _READERS[".onnx"], (source, data_folder)
    else:
        raise ArgumentTypeError(
            f"the model is {type(source).__name__}; expected a path, bytes or an onnx.ModelProto"
        )
    with errors_naming(label), collector.paused():
        reading: Reading = importlib.import_module(f"{__name__}.{reader}").read(*arguments)
        reading = Reading(label, *map(with_text_names, reading[1:]))
        if not reading.unsupported:
            reading.graph.check()
    return reading


@functools.lru_cache(1024)
def lowering_of(op: str) -> Lowering | None:
    """For a node's op such as "onnx.Conv" or "paddle.conv2d"."""
    model_format, _, name = op.partition(".")
    if model_format not in ("onnx", "paddle"):
        return None
    module = importlib.import_module(f"{__name__}.{model_format}.lowering")
    lower: Lowering = module.lower_node
    return lower if module.has_rule(name) else None


def _model_file(path: Path) -> Path:
    if path.is_dir():
        paddle = [_paddle_model(each.with_suffix("")) for each in path.glob("*.pdiparams")]
        found = sorted(filter(None, [*path.glob("*.onnx"), *paddle]))
        if len(found) != 1:
            names = ", ".join(each.name for each in found) or "no model"
            raise ModelError(f"{path} holds {names}; name one .onnx, .json or .pdmodel file")
        return found[0]
    if path.suffix == ".pdiparams":
        if model := _paddle_model(path.with_suffix("")):
            return model
        raise ModelError(f"{path} holds weights alone, and no .json or .pdmodel lies beside it")
    return path if path.exists() else _paddle_model(path) or path


def _paddle_model(prefix: Path) -> Path | None:
    candidates = (Path(f"{prefix}{suffix}") for suffix in _PADDLE_SUFFIXES)
    return next(filter(Path.is_file, candidates), None)
