"""The operator functions, for the modules that the package's own module gathers its names from.

Their types are in the generated _ops.pyi. Loading a plug-in adds its operators.
"""

from phi_kernels import _native

__all__ = _native.operator_names()
__all__ += [
    f"{name}_" for name in __all__ if f"{name}_" not in __all__ and hasattr(_native, f"{name}_")
]
globals().update({name: getattr(_native, name) for name in __all__})
