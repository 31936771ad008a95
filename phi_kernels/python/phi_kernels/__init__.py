"""Generated kernels on NumPy arrays, behind a PHI-style registry.

>>> import phi_kernels as phi
>>> phi.softmax([0.0, 0.0]).tolist()
[0.5, 0.5]
"""

from phi_kernels import _ops, plugins
from phi_kernels._native import (
    Tensor,
    clear_cache,
    constant,
    get_num_threads,
    set_cache_capacity,
    set_num_threads,
)
from phi_kernels._ops import *  # noqa: F403
from phi_kernels.errors import (
    ArgumentTypeError,
    ArgumentValueError,
    Error,
    KernelError,
    OutOfMemoryError,
    PluginError,
    UnsupportedError,
)
from phi_kernels.explanation import Explanation, explain, explain_all
from phi_kernels.plugins import compile_flags, load_plugin
from phi_kernels.registry import CacheInfo, KernelInfo, backends, cache_info, kernels, operators
from phi_kernels.scopes import backend, extra_attrs

__version__ = "0.1.0"
__all__ = [
    "ArgumentTypeError",
    "ArgumentValueError",
    "CacheInfo",
    "Error",
    "Explanation",
    "KernelError",
    "KernelInfo",
    "OutOfMemoryError",
    "PluginError",
    "Tensor",
    "UnsupportedError",
    "backend",
    "backends",
    "cache_info",
    "clear_cache",
    "compile_flags",
    "constant",
    "explain",
    "explain_all",
    "extra_attrs",
    "get_num_threads",
    "kernels",
    "load_plugin",
    "operators",
    "set_cache_capacity",
    "set_num_threads",
]
__all__ += _ops.__all__

plugins.load_bundled_backends()
