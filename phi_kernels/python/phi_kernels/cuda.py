"""The optional `cuda` backend. The first thing that asks for it loads it.

A call in place waits for earlier reads and for its own write. Freed memory is pooled by stream;
PHI_CUDA_CACHING=0 allocates exact sizes instead, for compute-sanitizer. Device tensors are not
pickled.

Tensors are shared through DLPack, and exported through `__cuda_array_interface__`. Overwriting
shared memory, or freeing lent memory, waits for the device. Dropping a borrowed tensor waits for
our stream, so wrap PyTorch's once in `phi.Tensor`. Our streams stay in order with the default
stream. DLPack orders other streams only at the exchange, so pass a tensor that they write to each
call anew.
"""

from __future__ import annotations

import functools
import os
import threading
import warnings
from typing import NamedTuple

from phi_kernels import _native
from phi_kernels.errors import PluginError
from phi_kernels.plugins import load_plugin

__all__ = ["MemoryInfo", "empty_cache", "is_available", "load", "memory_info", "synchronize"]

_LIBRARIES = os.path.join(os.path.dirname(_native.__file__), "lib")
_NATIVE_KERNELS = os.path.join(_LIBRARIES, "libphi_kernels_cuda.so")
_CUDNN_KERNELS = os.path.join(_LIBRARIES, "libphi_kernels_cudnn.so")
_loading = threading.RLock()


class MemoryInfo(NamedTuple):
    live_bytes: int
    peak_bytes: int
    pooled_bytes: int  # freed, and kept for reuse


def load() -> None:
    """Load the backend, or raise a PluginError that says what is missing."""
    with _loading:
        if not _native.gpu_is_loaded() and (missing := _load_once()):
            raise PluginError(f"the cuda backend is not available: {missing}")


def is_available() -> bool:
    """Whether this build has the backend, and this machine a GPU for it."""
    try:
        load()
    except PluginError:
        return False
    return True


def synchronize() -> None:
    """Wait for the kernels that this thread has queued."""
    _native.gpu_synchronize()


def memory_info() -> MemoryInfo:
    """The device memory that the backend holds."""
    return MemoryInfo(**_native.gpu_memory())


def empty_cache() -> None:
    """Give the pooled device memory back to the driver."""
    _native.gpu_release_pool()


@functools.cache
def _load_once() -> str:
    if not os.path.exists(_NATIVE_KERNELS):
        return "this phi-kernels was built without it; build with -Ccmake.define.PHI_WITH_CUDA=ON"
    if missing := _why_not_loaded(_NATIVE_KERNELS):
        return missing
    if os.path.exists(_CUDNN_KERNELS) and (missing := _why_not_loaded(_CUDNN_KERNELS)):
        message = f"cuDNN or cuBLASLt is missing, so cuda has its native kernels alone: {missing}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return ""


def _why_not_loaded(library: str) -> str:
    try:
        load_plugin(library)
    except PluginError as error:
        return str(error).rpartition(f"plug-in {library}: ")[2]
    return ""
