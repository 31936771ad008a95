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
    "numpy": Library("NumPy", "numpy"),
    "forms": Library("its own other forms", "phi_kernels"),
}
# Scripts that make `run` from the ONNX file in sys.argv[1]. 0 threads is ONNX Runtime's default.
LOAD_MODEL = {
    OURS: "import phi_kernels\nrun = phi_kernels.load(sys.argv[1]).run\n",
    "onnxruntime": """\
import onnxruntime, os
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", 0))
session = onnxruntime.InferenceSession(sys.argv[1], options, ["CPUExecutionProvider"])
run = lambda feeds: session.run(None, feeds)
""",
}
_NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}
# Python runs this before anything else in a process that imports OpenVINO, which would otherwise
# report that import over the network.
_BLOCK_TELEMETRY = "import sys; sys.modules['openvino_telemetry'] = None\n"
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")


def python_command(script: str) -> list[str]:
    return [sys.executable, "-P", "-c", _BLOCK_TELEMETRY + script]


def environment(threads: int | None) -> dict[str, str]:
    """For a library's process; None is its default. NumPy's BLAS does no timed work, so gets 1."""
    kept = {name: value for name, value in os.environ.items() if name not in _THREAD_VARIABLES}
    counts = dict.fromkeys(_THREAD_VARIABLES if threads else (), str(threads))
    return {**kept, **_NO_TELEMETRY, **counts, "OPENBLAS_NUM_THREADS": "1"}


def thread_count() -> int:
    """Inside a library's process."""
    return int(os.environ["OMP_NUM_THREADS"])


def load(name: str) -> Any:
    """The library's module, with its telemetry off."""
    os.environ.update(_NO_TELEMETRY)
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return importlib.import_module(LIBRARIES[name].module)
