"""Compiling and loading shared libraries that register kernels."""

from __future__ import annotations

import os
import sys

from phi_kernels import _native
from phi_kernels.errors import PluginError

# In an editable install, the built files lie beside the extension and not beside this file.
_BUILT = os.path.dirname(_native.__file__)
_ONEDNN_BACKEND = os.path.join(_BUILT, "lib", "libphi_kernels_onednn.so")


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Load a shared library and register its kernels, ahead of those that are there.

    It is registered whole or not at all. Loading it again does nothing.
    """
    package = sys.modules["phi_kernels"]
    known = set(_native.operator_names())
    _native.load_plugin(os.fsencode(path), sorted(set(dir(package)) - known))
    for name in set(_native.operator_names()) - known:
        _native.publish_operator(name, package)


def load_bundled_backends() -> None:
    if os.path.exists(_ONEDNN_BACKEND):
        load_plugin(_ONEDNN_BACKEND)


def compile_flags(onednn: bool = False) -> list[str]:
    """What to put after the sources on a g++ or clang++ command line that builds a plug-in."""
    libraries = ["phi_kernels_ops", "phi_kernels_core"]
    if onednn:
        if not os.path.exists(_ONEDNN_BACKEND):
            raise PluginError("compile_flags: this phi-kernels was built without oneDNN")
        libraries += ["phi_kernels_onednn", "phi_kernels_dnnl"]
    return [
        *("-std=c++20", "-O2", "-fPIC", "-shared"),
        # Or the plug-in's copies of inline functions could be swapped for Paddle's.
        *("-fvisibility=hidden", "-fvisibility-inlines-hidden"),
        f"-I{os.path.join(_BUILT, 'include')}",
        f"-L{os.path.join(_BUILT, 'lib')}",
        *(f"-l{library}" for library in libraries),
    ]
