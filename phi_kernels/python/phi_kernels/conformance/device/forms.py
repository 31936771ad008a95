"""Kernels such as add_raw: another form of an operator's kernel, which no eager operator calls.

A form gets its operator's call, reworded for its own parameters, and must give the same result.
"""

from __future__ import annotations

import atexit
import ctypes
import functools
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from phi_codegen import progress
from phi_kernels.conformance import in_paddle
from phi_kernels.conformance.device.registry import device_type
from phi_kernels.conformance.device.signatures import Parameter, Parameters
from phi_kernels.conformance.draw import Array
from phi_kernels.conformance.findings import Fault, Finding
from phi_kernels.conformance.references import Arguments

# What call_kernel.cc can pass, and the value of a parameter that the operator does not have.
TYPES: dict[str, Any] = {
    **dict.fromkeys(("Tensor", "Tensor*", "DataType")),
    **dict.fromkeys(("bool", "int", "int64_t", "float", "double", "Scalar"), 0),
    **dict.fromkeys(("IntArray", "int[]", "int64_t[]"), ()),
    "str": "",
}
_OPERATORS_WORDS = {"dims": "axis", "keep_dim": "keepdim", "out_dtype": "dtype"}


class _Argument(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_char_p),
        ("ints", ctypes.POINTER(ctypes.c_int64)),
        ("count", ctypes.c_int64),
        ("real", ctypes.c_double),
        ("dtype", ctypes.c_int64),
        ("data", ctypes.c_void_p),
    )


@functools.cache
def caller_library() -> Path | str:
    """call_kernel.cc, compiled for this process and its children; or why it cannot be."""
    paddle = in_paddle.open_paddle(in_paddle.CPU)
    folder, libraries = Path(tempfile.mkdtemp(prefix="phi-kernels-")), paddle.sysconfig.get_lib()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    library, compiler = folder / "call_kernel.so", shlex.split(os.environ.get("CXX") or "g++")
    command = [*compiler, "-std=c++17", "-shared", "-fPIC", "-w", "-o", str(library)]
    command += [str(Path(__file__).with_name("call_kernel.cc"))]
    command += [f"-I{paddle.sysconfig.get_include()}", f"-L{libraries}", "-lphi_core", "-lcommon"]
    try:
        with progress.step("compiling the caller of _raw kernels"):
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError:
        return f"it is called from C++, and there is no compiler {compiler[0]!r}; set CXX"
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if "error" in line] or [done.stderr]
        return f"it is called from C++ that does not compile with this Paddle: {errors[0]}"
    return library


@dataclass(frozen=True)
class Form:
    kernel: str
    parameters: Parameters
    library: Path

    def reworded(self, inputs: Sequence[Array | None], known: Arguments, spelt: bool) -> Arguments:
        """The form's inputs and attributes. With `spelt`, it is told what it could work out."""
        names = [p.name for p in self.parameters if p.type == "Tensor"]
        call: Arguments = {**dict.fromkeys(names), **dict(zip(names, inputs, strict=False))}
        for p in (p for p in self.parameters if not p.is_tensor):
            name = p.name if p.name in known else _OPERATORS_WORDS.get(p.name, p.name)
            if name in known:
                call[p.name] = known[name]
            elif name == "axis" and len(names) == 2:
                call.update(_aligned(call, *names) if spelt else {"axis": -1})
            elif name == "reduce_all":
                axes = np.size(known.get("axis", ()))
                call[name] = axes == 0 or (spelt and axes == call[names[0]].ndim)
            else:
                call[p.name] = name == "is_sorted" or TYPES[p.type]
        return call

    def run(self, backend: str, dtype: str, call: Arguments, outputs: list[Array | None]) -> None:
        """Fills in `outputs`, which have the shapes and dtypes that InferMeta gives."""
        left = iter(outputs)
        values = [
            next(left, None) if p.type == "Tensor*" else call[p.name] for p in self.parameters
        ]
        values = [v.encode() if isinstance(v, str) else v for v in values]
        inputs = {name: x.tobytes() for name, x in call.items() if isinstance(x, np.ndarray)}
        arguments = (_Argument * len(values))(*map(_argument, self.parameters, values))
        problem, number = ctypes.c_char_p(), backend.removeprefix(in_paddle.PREFIX).partition(":")
        status = ctypes.CDLL(str(self.library)).CallKernel(
            *(self.kernel.encode(), device_type(backend).encode(), int(number[2] or 0)),
            *(in_paddle.paddle_dtype(dtype).value, arguments, len(values), ctypes.byref(problem)),
        )
        if status:
            text = " ".join((problem.value or b"").decode(errors="replace").split())
            raise Finding(Fault.META if status == 1 else Fault.ERROR, text[:400])
        if changed := [name for name, held in inputs.items() if call[name].tobytes() != held]:
            raise Finding(Fault.INPUT_CHANGED, f"the call wrote to {changed[0]}")


def _aligned(call: Arguments, *names: str) -> Arguments:
    """`axis` is where the operand with fewer axes starts, which frees it of the 1s at both ends."""
    rank = max(call[name].ndim for name in names)
    smaller = min(names, key=lambda name: (call[name].ndim, call[name].size))
    shape = (1,) * (rank - call[smaller].ndim) + call[smaller].shape
    kept = [axis for axis, size in enumerate(shape) if size != 1]
    if not kept:
        return {"axis": -1}
    return {smaller: call[smaller].reshape(shape[kept[0] : kept[-1] + 1]), "axis": kept[0]}


def _argument(parameter: Parameter, value: Any) -> _Argument:
    argument, ints = _Argument(parameter.type.encode()), list[int]()
    if isinstance(value, np.ndarray):
        ints, argument.data = list(value.shape), value.ctypes.data
        argument.dtype = in_paddle.paddle_dtype(value.dtype.name).value
    elif isinstance(value, bytes):
        argument.data = ctypes.cast(ctypes.c_char_p(value), ctypes.c_void_p)
    elif parameter.type == "DataType":
        argument.dtype = (in_paddle.paddle_dtype(None) if value is None else value).value
    elif isinstance(value, float) or parameter.type in ("float", "double"):
        argument.real = value
    elif value is not None:
        ints = [int(item) for item in np.ravel(value)]
    argument.ints, argument.count = (ctypes.c_int64 * len(ints))(*ints), len(ints)
    return argument
