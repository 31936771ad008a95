"""The saved form of a program: an uncompressed zip of `program.json` and raw arrays.

Reading one executes nothing of the file's: it can name operators and dtypes, and that is all.
"""

from __future__ import annotations

import json
import math
import os
import struct
import zipfile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels.errors import ArgumentTypeError, ModelError, OutOfMemoryError
from phi_kernels.ir.graph import Graph, Node, Ref, TensorSpec
from phi_kernels.ir.steps import dtype_named
from phi_kernels.ir.stored_arrays import array_from
from phi_kernels.whole_files import replacing

# Above what ONNX's nested branches can reach, and below Python's limit on recursion.
MAX_DEPTH = 160

_FORMAT, _VERSION = "phi-kernels program", 1
_INDEX = "program.json"
# A file may name these among its chosen passes.
_RETIRED_PASSES = ("log_sum",)
_DTYPES = frozenset(
    [
        "bool",
        "int8",
        "int16",
        "int32",
        "int64",
        "uint8",
        "uint16",
        "uint32",
        "uint64",
        "bfloat16",
        "float16",
        "float32",
        "float64",
    ]
)
_SIGNS_OF_DAMAGE = (
    *(zipfile.BadZipFile, struct.error, EOFError, OSError, RuntimeError),
    *(AttributeError, LookupError, OverflowError, TypeError, ValueError),
)


def save(path: str | os.PathLike[str], graph: Graph, settings: dict[str, Any]) -> None:
    with replacing(path) as file:
        write(file, graph, settings)


def write(file: IO[bytes], graph: Graph, settings: dict[str, Any]) -> None:
    arrays: list[NDArray[Any]] = []
    contents = _parts_of(graph) | {"settings": settings}
    index = {key: _encode(part, arrays) for key, part in contents.items()}
    with zipfile.ZipFile(file, "w") as archive:
        # A ZipInfo has a fixed date, so equal programs give equal files.
        header = {"format": _FORMAT, "version": _VERSION}
        archive.writestr(zipfile.ZipInfo(_INDEX), json.dumps(header | index))
        for number, array in enumerate(arrays):
            archive.writestr(zipfile.ZipInfo(f"arrays/{number}"), array.tobytes())


def _parts_of(graph: Graph) -> dict[str, Any]:
    return {
        "inputs": [list(spec) for spec in graph.inputs],
        "outputs": [list(spec) for spec in graph.outputs],
        "nodes": [[n.op, n.args, n.kwargs, n.outputs, n.name, n.version] for n in graph.nodes],
        "constants": graph.constants,
        "metadata": graph.metadata,
    }


def read(file: IO[bytes], label: str) -> tuple[Graph, dict[str, Any]]:
    try:
        size = file.seek(0, os.SEEK_END)
        with zipfile.ZipFile(file) as archive:
            # Entries can overlap, so that a small file fills the memory.
            if sum(entry.compress_size for entry in archive.infolist()) > size:
                raise ValueError("its entries are larger than the file")
            return _Reader(archive).program()
    except ModelError as error:
        raise ModelError(f"{label}: {error}") from None
    except _SIGNS_OF_DAMAGE as error:
        raise ModelError(
            f"{label} is truncated, damaged, or not a program: {error!s:.300}"
        ) from None
    except MemoryError:
        raise OutOfMemoryError(f"{label} does not fit in memory") from None


def _encode(item: Any, arrays: list[NDArray[Any]]) -> Any:
    """What JSON lacks becomes an object whose one key says what it is."""
    if isinstance(item, float) and not math.isfinite(item):
        return {"float": str(item)}
    if item is None or isinstance(item, (bool, int, float, str)):
        return item
    if isinstance(item, Ref):
        return {"ref": item.name}
    if isinstance(item, (list, tuple)):
        return [_encode(part, arrays) for part in item]
    if isinstance(item, dict):
        return {"dict": {key: _encode(part, arrays) for key, part in item.items()}}
    if isinstance(item, Graph):
        return {"graph": {key: _encode(part, arrays) for key, part in _parts_of(item).items()}}
    if isinstance(item, bytes):
        return {"bytes": item.hex()}
    if isinstance(item, np.generic):
        return _encode(item.item(), arrays)
    if isinstance(item, type) and issubclass(item, np.generic):
        item = np.dtype(item)
    if isinstance(item, np.dtype) and item.name in _DTYPES:
        return {"dtype": item.name}
    if isinstance(item, np.ndarray) and item.dtype.name in _DTYPES:
        arrays.append(item.astype(item.dtype.name) if item.dtype.byteorder == ">" else item)
        return {"array": [len(arrays) - 1, item.dtype.name, item.shape]}
    raise ArgumentTypeError(f"a program that holds {item!r} cannot be saved")


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._entries: dict[str, bytes] = {}

    def program(self) -> tuple[Graph, dict[str, Any]]:
        index = json.loads(self._entry(_INDEX))
        if index["format"] != _FORMAT:
            raise ValueError(f"its format is {index['format']!r}")
        if index["version"] != _VERSION:
            raise ModelError(
                f"its format has version {index['version']!r}, and this release reads {_VERSION}"
            )
        graph = self._graph(index, 0)
        settings = dict(self._decode(index["settings"]))
        if isinstance(passes := settings.get("optimize"), list):
            settings["optimize"] = [name for name in passes if name not in _RETIRED_PASSES]
        return graph, settings

    def _graph(self, parts: dict[str, Any], depth: int) -> Graph:
        graph = Graph(
            inputs=[_spec(*spec) for spec in self._decode(parts["inputs"], depth)],
            outputs=[_spec(*spec) for spec in self._decode(parts["outputs"], depth)],
            nodes=[_node(*node) for node in self._decode(parts["nodes"], depth)],
            constants=self._decode(parts["constants"], depth),
            metadata=self._decode(parts["metadata"], depth),
        )
        _expect(np.ndarray, *graph.constants.values())
        _expect(str, *graph.metadata.values())
        return graph

    def _entry(self, name: str) -> bytes:
        if name not in self._entries:
            # A compressed entry could be far larger than the file.
            if self._archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
                raise ValueError(f"{name} is compressed")
            self._entries[name] = self._archive.read(name)
        return self._entries[name]

    def _decode(self, item: Any, depth: int = 0) -> Any:
        if depth > MAX_DEPTH:
            raise ModelError(f"its nesting is deeper than the limit of {MAX_DEPTH} levels")
        if isinstance(item, list):
            return [self._decode(part, depth + 1) for part in item]
        if not isinstance(item, dict):
            return item
        ((kind, body),) = item.items()
        if kind == "dict":
            return {key: self._decode(part, depth + 1) for key, part in body.items()}
        if kind == "graph":
            return self._graph(body, depth + 1)
        if kind == "array":
            number, dtype, shape = body
            return array_from(self._entry(f"arrays/{number}"), _dtype(dtype), shape)
        _expect(str, body)
        return {"ref": Ref, "float": float, "bytes": bytes.fromhex, "dtype": _dtype}[kind](body)


def _expect(kind: Any, *items: Any) -> None:
    for item in items:
        if not isinstance(item, kind):
            raise TypeError(f"{item!r:.80} is out of place")


def _dtype(name: str) -> np.dtype[Any]:
    if name not in _DTYPES:
        raise ValueError(f"it has the dtype {name!r}")
    return dtype_named(name)


def _spec(name: str, shape: list[Any] | None, dtype: np.dtype[Any] | None) -> TensorSpec:
    _expect(str, name)
    _expect((int, str, type(None)), *shape or ())
    _expect((np.dtype, type(None)), dtype)
    return TensorSpec(name, None if shape is None else tuple(shape), dtype)


def _node(
    op: str, args: list[Any], kwargs: dict[str, Any], outputs: list[str], name: str, version: int
) -> Node:
    _expect(list, args, outputs)
    _expect(dict, kwargs)
    _expect(str, op, name, *outputs)
    _expect(int, version)
    return Node(op, tuple(args), kwargs, tuple(outputs), name, version)
