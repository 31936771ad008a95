"""Reads kernel functions and registrations from C++, without compiling it.

To check a text against the specs, see `phi_codegen.drift.check_text`.
"""

from phi_codegen.cpp.parameters import Parameter, cpp_parser, read_parameters
from phi_codegen.cpp.registrations import Registration
from phi_codegen.cpp.source_file import FunctionHead, SourceFile
from phi_codegen.cpp.sources import SourceSet, find_sources
from phi_codegen.cpp.type_names import canonical_type

__all__ = [
    "FunctionHead",
    "Parameter",
    "Registration",
    "SourceFile",
    "SourceSet",
    "canonical_type",
    "cpp_parser",
    "find_sources",
    "read_parameters",
]
