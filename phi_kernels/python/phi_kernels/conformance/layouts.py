"""A call's inputs, arranged in memory in the ways in which users have them."""

from __future__ import annotations

from typing import Any

import numpy as np

import phi_kernels as phi
from phi_kernels.conformance.calls import map_tensors, tensors_in
from phi_kernels.conformance.draw import Array
from phi_kernels.conformance.findings import Fault, Finding
from phi_kernels.conformance.references import Arguments

LAYOUTS = (
    "row-major",
    "channels-last",
    "column-major",
    "with gaps",
    "reversed",
    "unaligned",
    "constant",
)
_ALIGNMENT = 64
# Around each input. A read from there gives NaN in every float dtype, and a write shows.
_MARGIN, _FILLER = 256, 0xFF


def _arrange(values: Array, layout: str) -> tuple[Array, Array]:
    """A view that holds the values, and the bytes that it lies in."""
    order, shape = list(range(values.ndim)), list(values.shape)
    if layout == "channels-last":
        order = order[:1] + order[2:] + order[1:2]
    elif layout == "column-major":
        order.reverse()
    elif layout == "with gaps" and shape:
        shape[-1] *= 2
    memory = np.full(2 * (values.nbytes + _MARGIN + _ALIGNMENT), _FILLER, np.uint8)
    start = _MARGIN + -memory.__array_interface__["data"][0] % _ALIGNMENT
    start += values.itemsize if layout == "unaligned" else 0
    view: Array = np.ndarray([shape[axis] for axis in order], values.dtype, memory.data, start)
    view = view.transpose([order.index(axis) for axis in range(values.ndim)])
    if layout == "with gaps" and shape:
        view = view[..., ::2]
    elif layout == "reversed" and shape:
        view = np.flip(view)
    view[...] = values
    return view, memory


class Inputs:
    def __init__(self, arguments: Arguments, layouts: dict[str, str], device: str | None) -> None:
        self._layouts, self._device = layouts, device
        self._arranged = {label: _arrange(x, layouts[label]) for label, x in tensors_in(arguments)}
        self.assign(arguments)

    def assign(self, arguments: Arguments) -> None:
        """Puts other values of the same shapes at the same addresses."""
        for label, values in tensors_in(arguments):
            self._arranged[label][0][...] = values
        self._tensors = {label: self._tensor(label) for label in self._arranged}
        self._before = {label: self._bytes(label) for label in self._arranged}
        self.arguments = map_tensors(arguments, lambda label, _: self._tensors[label])

    def check_unchanged(self) -> None:
        for label, before in self._before.items():
            if self._bytes(label) != before:
                raise Finding(Fault.INPUT_CHANGED, f"the call wrote to {label}, or next to it")

    def _tensor(self, label: str) -> Any:
        tensor: Any = self._arranged[label][0]
        if self._device:
            return phi.Tensor(tensor).to(self._device)
        return phi.constant(tensor) if self._layouts[label] == "constant" else tensor

    def _bytes(self, label: str) -> bytes:
        tensor = self._tensors[label]
        if isinstance(tensor, np.ndarray):
            return self._arranged[label][1].tobytes()
        return np.asarray(tensor).tobytes()
