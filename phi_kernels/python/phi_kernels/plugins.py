"""Loading plug-ins, and the flags that compile one."""

from __future__ import annotations

import os
import sys

from phi_kernels import _native, _ops, onnx_mappings
from phi_kernels.errors import PluginError

# In an editable install, the built files lie beside the extension and not beside this file.
_BUILT = os.path.dirname(_native.__file__)
_ONEDNN_BACKEND = os.path.join(_BUILT, "lib", "libphi_kernels_onednn.so")


# By real path, what was on the disk at the time: the system loads no library twice.
_loaded: dict[str, tuple[int, int]] = {}
# The name of the plug-in that brought each operator.
_providers: dict[str, str] = {}


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Load a folder that `phi-kernels build` has built, a library, or an installed plug-in by name.

    Its kernels go ahead of those that are there, and its operators become functions of this
    package. A library is registered whole or not at all. Loading it again does nothing.
    """
    from phi_kernels.plugin_folder import PluginFolder

    folder = PluginFolder.find(path)
    if folder is None:
        if not os.path.lexists(path) and os.sep not in os.fsdecode(path):
            raise PluginError(
                f"cannot load the plug-in {os.fsdecode(path)}: no file, folder or installed "
                "plug-in has that name"
            )
        _load_library(path, os.path.basename(os.fsdecode(path)))
        return
    built = folder.current_build()
    onnx_mappings.refuse_clashes(folder.name, built.onnx)
    if built.library:
        _load_library(built.library, folder.name)
    # Without a GPU no call can reach these, and asking for the backend says what is missing.
    if built.cuda_library and sys.modules["phi_kernels"].cuda.is_available():
        _load_library(built.cuda_library, folder.name)
    onnx_mappings.add(built.onnx)
    folder.import_python_kernels()


def provider_of(op: str) -> str | None:
    """The name of the plug-in that defines the operator. None for a built-in one."""
    return _providers.get(op)


def _load_library(path: str | os.PathLike[str], plugin: str) -> None:
    real = os.path.realpath(path)
    if real in _loaded:
        if os.path.exists(real) and _loaded[real] != _version(real):
            raise PluginError(
                f"{os.fspath(path)} was built again after this process loaded it, and a library "
                "cannot be unloaded; restart Python"
            )
        return
    package = sys.modules["phi_kernels"]
    known = set(_native.operator_names())
    _native.load_plugin(os.fsencode(path), sorted({*dir(package), *_submodules()} - known))
    _loaded[real] = _version(real)
    for name in set(_native.operator_names()) - known:
        _native.publish_operator(name, package)
        setattr(_ops, name, getattr(package, name))
        _providers[name] = plugin


def _submodules() -> list[str]:
    """Importing one would replace an operator of its name."""
    return [name.partition(".")[0] for name in os.listdir(os.path.dirname(__file__))]


def _version(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_ino, status.st_size


def load_bundled_backends() -> None:
    if os.path.exists(_ONEDNN_BACKEND):
        _native.load_plugin(os.fsencode(_ONEDNN_BACKEND), [])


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
