"""What the readers of all formats share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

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


class Reading(NamedTuple):
    source: str
    format: str  # "ONNX, opset 11"
    graph: Graph
    unsupported: Counter[str]  # each thing that we cannot run, and how often it occurs

    def runnable(self) -> Graph:
        if self.unsupported:
            listed = "".join(f"\n  {what} ({n}x)" for what, n in sorted(self.unsupported.items()))
            raise UnsupportedError(f"{self.source} uses what phi_kernels cannot run:{listed}")
        return self.graph


def contents(file: Path) -> bytes:
    """Of a model's file, which may be a pipe too."""
    if file.is_char_device() or file.is_block_device():
        raise ModelError("this is a device, and not a file")
    if file.stat().st_size > MAX_MODEL_BYTES:
        raise ModelError(
            "the file is over the limit of 2 GiB; keep the weights in a file beside it"
        )
    refuse_lfs_pointer(file)
    return file.read_bytes()


def with_text_names(item: Any) -> Any:
    """A graph or a part of one. Protobuf gives bytes for a text that is not UTF-8."""
    if isinstance(item, bytes):
        return item.decode(errors="backslashreplace")
    if isinstance(item, (Graph, Node, Ref)):
        return type(item)(*map(with_text_names, vars(item).values()))
    if isinstance(item, TensorSpec):
        return TensorSpec(*map(with_text_names, item))
    if isinstance(item, (list, tuple)):
        return type(item)(map(with_text_names, item))
    if isinstance(item, dict):
        return {with_text_names(key): with_text_names(part) for key, part in item.items()}
    return item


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
