"""The libraries that are timed."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from dataclasses import dataclass
from typing import Any

OURS = "ours"


@dataclass(frozen=True)
class Library:
    title: str
    module: str

    @property
    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.module) is not None


LIBRARIES = {
    OURS: Library("phi-kernels", "phi_kernels"),
    "torch": Library("PyTorch", "torch"),
    "paddle": Library("Paddle", "paddle"),
    "onnxruntime": Library("ONNX Runtime", "onnxruntime"),
    "openvino": Library("OpenVINO", "openvino"),
    "ncnn": Library("ncnn", "ncnn"),
    "forms": Library("its own other forms", "phi_kernels"),
}
_NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}
# Python runs this before anything else in a process that imports OpenVINO, which would otherwise
# report that import over the network.
_BLOCK_TELEMETRY = "import sys; sys.modules['openvino_telemetry'] = None\n"
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")


def python_command(script: str) -> list[str]:
    return [sys.executable, "-P", "-c", _BLOCK_TELEMETRY + script]


def environment(threads: int) -> dict[str, str]:
    """For a library's process. NumPy's BLAS does no timed work, so it gets no threads."""
    counts = dict.fromkeys(_THREAD_VARIABLES, str(threads))
    return {**os.environ, **_NO_TELEMETRY, **counts, "OPENBLAS_NUM_THREADS": "1"}


def thread_count() -> int:
    """Inside a library's process."""
    return int(os.environ["OMP_NUM_THREADS"])


def load(name: str) -> Any:
    """The library's module, with its telemetry off."""
    os.environ.update(_NO_TELEMETRY)
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return importlib.import_module(LIBRARIES[name].module)
