"""Stored tensors, in the model's file or beside it."""

from __future__ import annotations

import math
import os
from collections import Counter
from contextlib import nullcontext
from pathlib import Path, PureWindowsPath
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels.errors import ModelError
from phi_kernels.ir.stored_arrays import array_from, read_range
from phi_kernels.readers.onnx.messages import EXTERNAL
from phi_kernels.readers.onnx.narrow_integers import NARROW
from phi_kernels.readers.onnx.rules import DTYPES, dtype_name

if TYPE_CHECKING:
    from onnx import TensorProto

_MAX_READS_OF_A_FILE = 2
# Without `raw_data`, these dtypes have a list of their own. The others' bits are in `int32_data`.
_LISTS = {np.float32: "float_data", np.float64: "double_data", np.int64: "int64_data"}


class StoredTensors:
    def __init__(self, model_file: Path | None = None, stream: IO[bytes] | None = None) -> None:
        """External data lies beside `model_file`, and what an outline left out is in `stream`."""
        self._model_file, self._stream = model_file, stream
        self._files: dict[str, Path] = {}
        self._ranges: dict[tuple[Path | None, int, int], NDArray[np.uint8]] = {}
        self._bytes_read: Counter[Path | None] = Counter()

    def array_of(self, tensor: TensorProto) -> NDArray[Any]:
        shape = tuple(tensor.dims)
        if min(shape, default=0) < 0:
            raise ModelError(f"the tensor {tensor.name!r} has shape {shape}")
        count = math.prod(shape)
        if narrow := NARROW.get(tensor.data_type):
            data = self._bytes(tensor, narrow.stored_in, -(-count * narrow.bits // 8))
            return narrow.unpacked(np.frombuffer(data, narrow.stored_in), count).reshape(shape)
        dtype = DTYPES[tensor.data_type]
        return array_from(self._bytes(tensor, dtype, count * dtype.itemsize), dtype, shape)

    def _bytes(self, tensor: TensorProto, dtype: np.dtype[Any], length: int) -> Any:
        data: Any
        if tensor.data_location == EXTERNAL:
            data = self._external_data(tensor, length)
        elif tensor.HasField("raw_data"):
            data = tensor.raw_data
        elif self._stream and (place := tensor.left_in_file).length:  # type: ignore[attr-defined]
            data = self._range(None, "the file", tensor.name, place.offset, place.length)
        elif dtype.type in _LISTS:
            data = np.array(getattr(tensor, _LISTS[dtype.type]), dtype).view(np.uint8)
        else:
            data = np.array(tensor.int32_data, np.int32).astype(f"u{dtype.itemsize}").view(np.uint8)
        if len(data) != length:
            shape = tuple(tensor.dims)
            raise ModelError(f"the data of {tensor.name!r} does not fit its shape, {shape}")
        return data

    def _external_data(self, tensor: TensorProto, length: int) -> NDArray[np.uint8]:
        if self._model_file is None:
            raise ModelError(f"{tensor.name!r} is external data; load the model from its file")
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        if location not in self._files:
            self._files[location] = _data_file(tensor.name, location, self._model_file)
        file = self._files[location]
        if int(entries.get("length", length)) != length:
            code = tensor.data_type
            raise ModelError(
                f"{tensor.name!r} has {entries['length']} bytes of external data, but "
                f"{DTYPES.names.get(code) or dtype_name(code)}{list(tensor.dims)} takes {length}"
            )
        return self._range(file, location, tensor.name, int(entries.get("offset", 0)), length)

    def _range(
        self, file: Path | None, label: str, name: str, offset: int, length: int
    ) -> NDArray[np.uint8]:
        """Of that file, or else of the model's own stream."""
        key = file, offset, length
        if key in self._ranges:  # Tied weights may share their bytes.
            return self._ranges[key]
        with file.open("rb") if file else nullcontext(self._stream) as stream:
            assert stream
            size = stream.seek(0, os.SEEK_END)
            if not 0 <= offset <= size - length:
                raise ModelError(
                    f"{label} has {size} bytes, but {name!r} lies at {offset} to "
                    f"{offset + length}; is it truncated?"
                )
            # Other overlaps would let a small file fill the memory.
            self._bytes_read[file] += length
            if self._bytes_read[file] > _MAX_READS_OF_A_FILE * size:
                raise ModelError(f"the tensors in {label} overlap")
            return self._ranges.setdefault(key, read_range(stream, offset, length))


def _data_file(name: str, location: str, model_file: Path) -> Path:
    relative = PureWindowsPath(location)  # It knows both kinds of separator.
    # Path.resolve would raise for a link to itself.
    file = Path(os.path.realpath(model_file.parent.joinpath(*relative.parts)))
    # In a Hugging Face cache, the model and its data are both links into one other folder.
    is_beside_target = file.parent == model_file.resolve().parent and ".." not in relative.parts
    if relative.anchor or not (
        file.is_relative_to(model_file.parent.resolve()) or is_beside_target
    ):
        raise ModelError(f"the data of {name!r} is at {location!r}, outside the model's folder")
    if not os.path.isfile(file):
        raise ModelError(f"the data of {name!r} is in {location!r}, and there is no such file")
    return file
