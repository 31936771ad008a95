"""Stored tensors, in the model's file or beside it."""

from __future__ import annotations

import math
import os
from collections import Counter
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper

from phi_kernels.errors import ModelError
from phi_kernels.ir.stored_arrays import array_from, with_plain_bools
from phi_kernels.readers.onnx.rules import DTYPES

_MAX_READS_OF_A_FILE = 2


class StoredTensors:
    def __init__(self, model_file: Path | None) -> None:
        self._model_file = model_file
        self._ranges: dict[tuple[Path, int, int], NDArray[np.uint8]] = {}
        self._bytes_read: Counter[Path] = Counter()

    def array_of(self, tensor: TensorProto) -> NDArray[Any]:
        if any(size < 0 for size in tensor.dims):
            raise ModelError(f"the tensor {tensor.name!r} has shape {tuple(tensor.dims)}")
        if tensor.data_location == TensorProto.EXTERNAL:
            return self._external_array(tensor)
        try:
            return with_plain_bools(numpy_helper.to_array(tensor))
        except ValueError as error:
            raise ModelError(
                f"the data of {tensor.name!r} does not fit its shape, {tuple(tensor.dims)}"
            ) from error

    def _external_array(self, tensor: TensorProto) -> NDArray[Any]:
        if self._model_file is None:
            raise ModelError(f"{tensor.name!r} is external data; load the model from its file")
        entries = {entry.key: entry.value for entry in tensor.external_data}
        file = _data_file(tensor.name, entries.get("location", ""), self._model_file)
        dtype, count = DTYPES[tensor.data_type], math.prod(tensor.dims)
        offset, length = int(entries.get("offset", 0)), count * dtype.itemsize
        if int(entries.get("length", length)) != length:
            raise ModelError(
                f"{tensor.name!r} has {entries['length']} bytes of external data, but "
                f"{dtype}{list(tensor.dims)} takes {length}"
            )
        size = file.stat().st_size
        if not 0 <= offset <= size - length:
            raise ModelError(
                f"{entries['location']} has {size} bytes, but {tensor.name!r} lies at "
                f"{offset} to {offset + length}; is it truncated?"
            )
        # Tied weights may share their bytes. Other overlaps would let a small file fill the memory.
        key = file, offset, length
        if key not in self._ranges:
            self._bytes_read[file] += length
            if self._bytes_read[file] > _MAX_READS_OF_A_FILE * size:
                raise ModelError(f"the tensors in {entries['location']} overlap")
            self._ranges[key] = np.fromfile(file, np.uint8, length, offset=offset)
        return array_from(self._ranges[key], dtype, tensor.dims)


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
