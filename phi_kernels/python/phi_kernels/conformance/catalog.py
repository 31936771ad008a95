"""Finds the references: the built-in families', and those of plug-in folders."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import pkgutil
import sys
import traceback
from pathlib import Path

import phi_kernels as phi
from phi_kernels.conformance import families
from phi_kernels.conformance.calls import signature_of
from phi_kernels.conformance.references import REFERENCES, Reference
from phi_kernels.plugin_folder import PluginFolder


@functools.cache
def _import_families() -> None:
    """A reference that was registered earlier, by a plug-in or a test, stays in place."""
    earlier = {op: dict(variants) for op, variants in REFERENCES.items()}
    for module in pkgutil.iter_modules(families.__path__):
        importlib.import_module(f"{families.__name__}.{module.name}")
    for op, variants in earlier.items():
        REFERENCES[op].update(variants)


def load(plugin: str | os.PathLike[str]) -> None:
    """Loads a library, a plug-in folder or wheel with its reference.py, or a Python file."""
    path = Path(plugin).resolve()
    if path.suffix != ".py" or path.is_dir():
        phi.load_plugin(plugin)
        folder = PluginFolder.find(plugin)
        if folder is None or not folder.reference.is_file():
            return
        path = folder.reference
    name = f"phi_kernels_plugin_{os.fsencode(path).hex()}"
    if name in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        del sys.modules[name]
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f":{frame.lineno}" for frame in frames if frame.filename == str(path)]
        where = f"{path}{''.join(lines[-1:])}"
        raise phi.PluginError(f"cannot load {where}: {type(error).__name__}: {error}") from error


def references_for(op: str, dtype: str, *, variants: bool = True) -> list[Reference]:
    """The operator's own, the base one first; or else the one that its gradient derives from."""
    _import_families()
    own = sorted(REFERENCES.get(op, {}).values(), key=lambda entry: entry.variant)
    serving = [
        entry
        for entry in own
        if (entry.dtypes is None or dtype in entry.dtypes) and (variants or not entry.variant)
    ]
    forward = signature_of(op).forward
    if forward and all(entry.variant for entry in serving):
        return references_for(forward, dtype, variants=False) + serving
    return serving
