"""The generated operator functions. Their types are in the generated _ops.pyi."""

from phi_kernels import _native

__all__ = _native.operator_names()
globals().update({name: getattr(_native, name) for name in __all__})
