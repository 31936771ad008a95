"""Stored tensors, in the model's file or beside it."""

from __future__ import annotations

import math
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper

from phi_kernels.errors import ModelError
from phi_kernels.readers.onnx.rules import DTYPES


def array_of(tensor: TensorProto, model_file: Path | None) -> NDArray[Any]:
    if any(size < 0 for size in tensor.dims):
        raise ModelError(f"the tensor {tensor.name!r} has shape {tuple(tensor.dims)}")
    if tensor.data_location == TensorProto.EXTERNAL:
        return _external_array(tensor, model_file)
    try:
        return numpy_helper.to_array(tensor)
    except ValueError as error:
        raise ModelError(
            f"the data of {tensor.name!r} does not fit its shape, {tuple(tensor.dims)}"
        ) from error


def _external_array(tensor: TensorProto, model_file: Path | None) -> NDArray[Any]:
    if model_file is None:
        raise ModelError(f"{tensor.name!r} is external data; load the model from its file")
    entries = {entry.key: entry.value for entry in tensor.external_data}
    file = _data_file(tensor.name, entries.get("location", ""), model_file)
    dtype, count = DTYPES[tensor.data_type], math.prod(tensor.dims)
    offset, length = int(entries.get("offset", 0)), count * dtype.itemsize
    if int(entries.get("length", length)) != length:
        raise ModelError(
            f"{tensor.name!r} has {entries['length']} bytes of external data, but "
            f"{dtype}{list(tensor.dims)} takes {length}"
        )
    if not 0 <= offset <= file.stat().st_size - length:
        raise ModelError(
            f"{entries['location']} has {file.stat().st_size} bytes, but {tensor.name!r} lies at "
            f"{offset} to {offset + length}; is it truncated?"
        )
    return np.fromfile(file, np.uint8, length, offset=offset).view(dtype).reshape(tensor.dims)


def _data_file(name: str, location: str, model_file: Path) -> Path:
    relative = PureWindowsPath(location)  # It knows both kinds of separator.
    file = model_file.parent.joinpath(*relative.parts).resolve()
    # In a Hugging Face cache, the model and its data are both links into one other folder.
    is_beside_target = file.parent == model_file.resolve().parent and ".." not in relative.parts
    if relative.anchor or not (
        file.is_relative_to(model_file.parent.resolve()) or is_beside_target
    ):
        raise ModelError(f"the data of {name!r} is at {location!r}, outside the model's folder")
    if not file.is_file():
        raise ModelError(f"the data of {name!r} is in {location!r}, and there is no such file")
    return file
