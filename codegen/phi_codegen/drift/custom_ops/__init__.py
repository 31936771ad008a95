"""Holds custom operators (`PD_BUILD_OP`) to their functions, and to Paddle's headers.

The rules are those of Paddle 3.3: op_meta_info.h and .cc for registration and argument passing,
custom_operator_utils.h for static graphs, and eager_functions.cc for eager mode.
"""

from phi_codegen.drift.custom_ops.check import OpVerdict, check_operators
from phi_codegen.drift.custom_ops.missing_apis import has_api, missing_apis

__all__ = ["OpVerdict", "check_operators", "has_api", "missing_apis"]
