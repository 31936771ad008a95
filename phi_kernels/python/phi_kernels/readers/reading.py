"""What the readers of all formats share."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from phi_kernels.errors import (
    ArgumentValueError,
    Error,
    ModelError,
    OutOfMemoryError,
    UnsupportedError,
)
from phi_kernels.ir.graph import Graph, Node, Ref, TensorSpec, leaves
from phi_kernels.ir.steps import Value

MAX_MODEL_BYTES = 2**31 - 1  # Protobuf reads no more.

# What indexing, unpacking and converting raise when a file's contents do not fit together.
_MISFITS = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
_PLAIN = frozenset([str, int, float, type(None)])


class Reading(NamedTuple):
    source: str
    format: str  # "ONNX, opset 11"
    graph: Graph
    unsupported: Counter[str]  # each thing that we cannot run, and how often it occurs
    header: Mapping[str, Any] = {}  # ONNX's producer, descriptions and the like
    # Constants that the model also lists as inputs, so that ONNX Runtime lets a feed replace them.
    overridable: tuple[TensorSpec, ...] = ()
    # The outputs with what the operators imply beyond their declarations.
    infer_outputs: Callable[[], list[TensorSpec]] | None = None

    def runnable(self) -> Graph:
        if self.unsupported:
            listed = "".join(f"\n  {what} ({n}x)" for what, n in sorted(self.unsupported.items()))
            raise UnsupportedError(f"{self.source} uses what phi_kernels cannot run:{listed}")
        return self.graph


def opened(source: Path | bytes) -> IO[bytes]:
    """A model's bytes as a stream that can seek. Its file may be a pipe too."""
    if isinstance(source, Path) and (source.is_char_device() or source.is_block_device()):
        raise ModelError("this is a device, and not a file")
    if (source.stat().st_size if isinstance(source, Path) else len(source)) > MAX_MODEL_BYTES:
        raise ModelError(
            "the file is over the limit of 2 GiB; keep the weights in a file beside it"
        )
    if isinstance(source, bytes):
        return io.BytesIO(source)
    refuse_lfs_pointer(source)
    return source.open("rb") if source.is_file() else io.BytesIO(source.read_bytes())


def contents(file: Path) -> bytes:
    with opened(file) as stream:
        return stream.read()


def with_text_names(item: Any) -> Any:
    """A graph or a part of one. Protobuf gives bytes for a text that is not UTF-8."""
    kind = type(item)
    if kind is bytes:
        return item.decode(errors="backslashreplace")
    if kind is tuple or kind is list:
        return kind([part if type(part) in _PLAIN else with_text_names(part) for part in item])
    if kind is dict:
        return {with_text_names(key): with_text_names(part) for key, part in item.items()}
    if kind is Node and _is_all_text(item):
        return item
    if kind is Node or kind is Ref or kind is Graph:
        return kind(*with_text_names([getattr(item, name) for name in kind.__match_args__]))
    return TensorSpec(*map(with_text_names, item)) if kind is TensorSpec else item


def _is_all_text(node: Node) -> bool:
    """False if in doubt."""
    parts = [node.op, node.name, *node.outputs, *node.kwargs]
    parts += [arg.name if type(arg) is Ref else arg for arg in node.args]
    for attribute in node.kwargs.values():
        parts += attribute if type(attribute) is list else [attribute]
    return _PLAIN.issuperset(map(type, parts))


def refuse_lfs_pointer(file: Path) -> None:
    if 0 < file.stat().st_size < 1024 and file.read_bytes().startswith(b"version https://git-lfs"):
        raise ModelError(f"{file.name} is a Git LFS pointer; fetch the file with 'git lfs pull'")


@contextmanager
def errors_naming(source: str) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{source}: {error}") from error
    except Error:
        raise
    except MemoryError as error:
        raise OutOfMemoryError(f"{source} does not fit in memory") from error
    except RecursionError as error:
        raise ModelError(f"{source}: the model is nested too deeply") from error
    except _MISFITS as error:
        raise ModelError(f"{source}: the model is malformed ({error!r:.300})") from error


@contextmanager
def errors_showing_operands(node: Node) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except MemoryError as error:
        raise OutOfMemoryError(f"a constant that it needs does not fit: {error}") from error
    except _MISFITS as error:
        operands = ", ".join(map(str, leaves([node.args, node.kwargs], Value)))
        raise ArgumentValueError(
            f"its attributes and its operands ({operands}) do not fit together: {error}"
        ) from error
