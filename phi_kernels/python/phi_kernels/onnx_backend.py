"""ONNX's standard backend interface, as `onnx.backend.test` and other tools expect it.

>>> from phi_kernels import onnx_backend
>>> (y,) = onnx_backend.prepare(model).run([x])  # doctest: +SKIP
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend.base import Backend, BackendRep, namedtupledict

from phi_kernels.errors import ArgumentValueError, UnsupportedError
from phi_kernels.programs.program import Program
from phi_kernels.readers import read_model, survey

__all__ = [
    "PhiBackend",
    "PreparedModel",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]


class PreparedModel(BackendRep):
    def __init__(self, program: Program) -> None:
        self.program = program
        self._outputs = namedtupledict("Outputs", [spec.name for spec in program.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, a list or one array. The outputs can be indexed by position or by name."""
        if not isinstance(inputs, Mapping):
            names = [spec.name for spec in self.program.inputs]
            arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(arrays) != len(names):
                raise ArgumentValueError(f"got {len(arrays)} inputs; the model takes {names}")
            inputs = dict(zip(names, arrays, strict=True))
        results = self.program.run({name: np.asarray(array) for name, array in inputs.items()})
        return self._outputs(*(results[spec.name].numpy() for spec in self.program.outputs))


class PhiBackend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        return cls.supports_device(device) and not survey(model).unsupported

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        """`optimize=False` turns the passes off."""
        if not cls.supports_device(device):
            raise UnsupportedError(f"device is {device!r}; expected 'CPU'")
        return PreparedModel(Program(read_model(model), optimize=kwargs.get("optimize", True)))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[Any] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`opset_version` defaults to the newest that the onnx package knows."""
        fed, fetched = (
            [helper.make_empty_tensor_value_info(name) for name in dict.fromkeys(names) if name]
            for names in (node.input, node.output)
        )
        opset = helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        model = helper.make_model(
            helper.make_graph([node], "node", fed, fetched), opset_imports=[opset]
        )
        if isinstance(inputs, list | tuple):
            inputs = dict(zip(filter(None, node.input), inputs, strict=False))
        return cls.prepare(model, device, **kwargs).run(inputs)


is_compatible = PhiBackend.is_compatible
prepare = PhiBackend.prepare
run_model = PhiBackend.run_model
run_node = PhiBackend.run_node
supports_device = PhiBackend.supports_device
