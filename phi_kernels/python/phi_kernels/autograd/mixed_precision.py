"""autocast. Importing this module hands the lists of autocast.yaml to the bindings."""

from __future__ import annotations

from numpy.typing import DTypeLike

from phi_kernels import _native
from phi_kernels.autograd.specs import tables
from phi_kernels.errors import ArgumentTypeError
from phi_kernels.scopes import Scope

for _op, _rule in tables.AUTOCAST.items():
    _native.set_autocast_rule(_op, _rule)


def autocast(dtype: DTypeLike = "bfloat16", enabled: bool = True) -> Scope:
    """Runs convolutions and matrix products in `dtype`, and what needs precision in float32."""
    try:
        return Scope(_native.ScopeSettings.of_autocast(dtype, enabled))
    except ArgumentTypeError:  # It would offer every dtype.
        raise ArgumentTypeError(
            f"autocast: dtype is {dtype!r}; expected bfloat16 or float16"
        ) from None
