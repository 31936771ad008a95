"""How each legacy backend is spelled in a PHI registration."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Backend:
    name: str
    layout: str
    context_type: str
    context_names: tuple[str, ...]  # the classes that its device context is, bases included
    build_macros: tuple[str, ...] = ()  # A build of Paddle has the device if it defines one.


_CPU_NAMES = ("CPUContext", "CPUDeviceContext")
_GPU_NAMES = ("GPUContext", "CUDADeviceContext")
_WITH_GPU = ("PADDLE_WITH_CUDA", "PADDLE_WITH_HIP")
CPU = Backend("CPU", "ALL_LAYOUT", "phi::CPUContext", _CPU_NAMES)
GPU = Backend("GPU", "ALL_LAYOUT", "phi::GPUContext", _GPU_NAMES, _WITH_GPU)
GPUDNN = Backend("GPUDNN", "ALL_LAYOUT", "phi::GPUContext", _GPU_NAMES, _WITH_GPU)
XPU = Backend(
    "XPU", "ALL_LAYOUT", "phi::XPUContext", ("XPUContext", "XPUDeviceContext"), ("PADDLE_WITH_XPU",)
)
NPU = Backend(
    "NPU",
    "ALL_LAYOUT",
    "paddle::platform::NPUDeviceContext",
    ("NPUDeviceContext",),
    ("PADDLE_WITH_ASCEND_CL",),
)
MLU = Backend(
    "MLU",
    "ALL_LAYOUT",
    "paddle::platform::MLUDeviceContext",
    ("MLUDeviceContext",),
    ("PADDLE_WITH_MLU",),
)
ONEDNN = Backend(
    "OneDNN", "ONEDNN", "phi::OneDNNContext", ("OneDNNContext", "MKLDNNDeviceContext", *_CPU_NAMES)
)

BY_MACRO = {
    "REGISTER_OP_CPU_KERNEL": CPU,
    "REGISTER_OP_CUDA_KERNEL": GPU,
    "REGISTER_OP_XPU_KERNEL": XPU,
    "REGISTER_OP_NPU_KERNEL": NPU,
    "REGISTER_OP_MLU_KERNEL": MLU,
}
BY_LIBRARY = {
    "CPU": CPU,
    "CUDA": GPU,
    "CUDNN": GPUDNN,
    "XPU": XPU,
    "NPU": NPU,
    "MLU": MLU,
    "MKLDNN": ONEDNN,
    "ONEDNN": ONEDNN,
}
