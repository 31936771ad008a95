"""Generated kernels on NumPy arrays, behind a PHI-style registry.

>>> import phi_kernels as phi
>>> phi.softmax([0.0, 0.0]).tolist()
[0.5, 0.5]
"""

import builtins as _builtins
from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:  # These replace their operators, and mypy keeps a name's first type.
    from phi_kernels.conveniences import arange as arange
    from phi_kernels.conveniences import attention as attention

from phi_kernels import _ops, cuda, plugins
from phi_kernels import tensor_members as _tensor_members  # noqa: F401
from phi_kernels._native import (
    Tensor,
    constant,
    get_num_threads,
    seed,
    set_cache_capacity,
    set_num_threads,
)
from phi_kernels._ops import *  # type: ignore[assignment]  # noqa: F403
from phi_kernels.caches import CacheInfo, cache_info, clear_cache
from phi_kernels.conveniences import arange as arange
from phi_kernels.conveniences import attention as attention
from phi_kernels.conveniences import ones, zeros
from phi_kernels.errors import (
    ArgumentTypeError,
    ArgumentValueError,
    Error,
    KernelError,
    ModelError,
    OutOfMemoryError,
    PluginError,
    UnsupportedError,
)
from phi_kernels.explanation import Explanation, explain, explain_all
from phi_kernels.plugins import compile_flags, load_plugin
from phi_kernels.python_kernels import register_kernel
from phi_kernels.registry import KernelInfo, backends, kernels, operators
from phi_kernels.scopes import backend, extra_attrs

__version__ = "0.1.0"
__all__ = [
    "ArgumentTypeError",
    "ArgumentValueError",
    "CacheInfo",
    "CostInfo",
    "Error",
    "Explanation",
    "InferenceSession",
    "KernelError",
    "KernelInfo",
    "ModelError",
    "OutOfMemoryError",
    "PluginError",
    "Program",
    "SelectedRows",
    "Tensor",
    "UnsupportedError",
    "autocast",
    "backend",
    "backends",
    "cache_info",
    "capture",
    "clear_cache",
    "compile_flags",
    "constant",
    "cuda",
    "embedding_sparse_grad",
    "explain",
    "explain_all",
    "extra_attrs",
    "get_num_threads",
    "grad",
    "kernels",
    "load",
    "load_plugin",
    "no_grad",
    "ones",
    "operators",
    "profile",
    "push_sparse",
    "register_kernel",
    "seed",
    "set_cache_capacity",
    "set_num_threads",
    "stop_gradient",
    "value_and_grad",
    "vjp",
    "zeros",
]
__all__ += _ops.__all__

# Imported at their first use, so that importing the package stays fast.
_LAZY_MODULES = {
    "CostInfo": "programs.cost",
    "InferenceSession": "session.inference",
    "Program": "programs.program",
    "SelectedRows": "sparse",
    "autocast": "autograd.mixed_precision",
    "capture": "programs.capturing",
    "embedding_sparse_grad": "sparse",
    "grad": "autograd.transforms",
    "load": "programs.program",
    "no_grad": "autograd.transforms",
    "profile": "programs.profiling",
    "push_sparse": "sparse",
    "stop_gradient": "autograd.transforms",
    "value_and_grad": "autograd.transforms",
    "vjp": "autograd.transforms",
}

if _TYPE_CHECKING:
    from phi_kernels.autograd.mixed_precision import autocast
    from phi_kernels.autograd.transforms import grad, no_grad, stop_gradient, value_and_grad, vjp
    from phi_kernels.programs.capturing import capture
    from phi_kernels.programs.cost import CostInfo
    from phi_kernels.programs.profiling import profile
    from phi_kernels.programs.program import Program, load
    from phi_kernels.session.inference import InferenceSession
    from phi_kernels.sparse import SelectedRows, embedding_sparse_grad, push_sparse
else:
    # A star import must leave Python's own sum, max and the like alone.
    __all__ = [name for name in __all__ if not hasattr(_builtins, name)]

    def __getattr__(name: str) -> object:
        if name not in _LAZY_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = _import_module(f"{__name__}.{_LAZY_MODULES[name]}")
        return globals().setdefault(name, getattr(module, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY_MODULES})


plugins.load_bundled_backends()
