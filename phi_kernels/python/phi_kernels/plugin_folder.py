"""What a plug-in's folder holds, and whether its build is current."""

from __future__ import annotations

import hashlib
import importlib.metadata
import importlib.util
import json
import os
import re
import runpy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from phi_kernels import _native
from phi_kernels.errors import PluginError
from phi_kernels.onnx_mappings import NodeMapping
from phi_kernels.whole_files import replace_text

RECORD_VERSION = 2
ENTRY_POINT_GROUP = "phi_kernels.plugins"
SOURCE_SUFFIXES = (".cc", ".cpp", ".cxx", ".cu")
_INPUT_SUFFIXES = (*SOURCE_SUFFIXES, ".h", ".hpp", ".cuh")
_UNKNOWN_TO_VERSION_1 = (".cu", ".cuh")
_imported: set[Path] = set()


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def release() -> str:
    return importlib.metadata.version("phi-kernels")


class Build(NamedTuple):
    """What `phi-kernels build` has made of a folder."""

    library: Path | None = None
    cuda_library: Path | None = None  # the kernels for the cuda backend
    onnx: Sequence[NodeMapping] = ()


@dataclass(frozen=True)
class PluginFolder:
    root: Path
    installed_as: str = ""  # its name, if it came in a wheel

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> PluginFolder:
        return cls(Path(path).resolve())

    @classmethod
    def find(cls, given: str | os.PathLike[str]) -> PluginFolder | None:
        """The folder at this path; or, if no plug-in is there, the installed one of this name."""
        here = cls.at(given) if os.path.isdir(given) else None
        is_name = isinstance(given, str) and re.fullmatch(r"[\w-]+", given)
        if not is_name or os.path.isfile(given) or (here and here._holds_anything()):
            return here
        name = str(given).replace("-", "_")
        for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP, name=name):
            if (spec := importlib.util.find_spec(entry.module)) and spec.origin:
                return cls(Path(spec.origin).resolve().parent, name)
        return here

    @property
    def name(self) -> str:
        return self.installed_as or re.sub(r"\W", "_", self.root.name, flags=re.ASCII)

    @property
    def build(self) -> Path:
        return self.root / "build"

    @property
    def record(self) -> Path:
        return self.build / "plugin.json"

    @property
    def python_kernels(self) -> Path:
        return self.root / "kernels.py"

    @property
    def reference(self) -> Path:
        return self.root / "reference.py"

    def inputs(self) -> dict[str, str]:
        """The digest of each spec, source and header, by its path in the folder."""
        found = {}
        for parent, folders, files in os.walk(self.root):
            folders[:] = [
                name
                for name in folders
                if not name.startswith(".")
                and Path(parent, name) != self.build
                and not Path(parent, name, "pyvenv.cfg").exists()
            ]
            for name in files:
                is_input = name.endswith(_INPUT_SUFFIXES) or name.lower().endswith(".yaml")
                if is_input and not name.startswith("."):
                    path = Path(parent, name)
                    found[path.relative_to(self.root).as_posix()] = digest(path)
        return dict(sorted(found.items()))

    def write_record(self, built: Build, inputs: dict[str, str]) -> None:
        record = {
            "version": RECORD_VERSION,
            "abi": _native.ABI,
            "release": release(),
            "library": built.library and built.library.name,
            "cuda_library": built.cuda_library and built.cuda_library.name,
            "onnx": [mapping._asdict() for mapping in built.onnx],
            "inputs": inputs,
        }
        replace_text(self.record, json.dumps(record, indent=2) + "\n")

    def current_build(self) -> Build:
        """Empty if there is only Python. A folder may be shipped without its sources."""
        inputs = self.inputs()
        if not self.record.exists():
            if inputs:
                raise self._refusal("it has not been built")
            if not self.python_kernels.is_file():
                raise PluginError(f"cannot load the plug-in {self.root}: it holds no kernels")
            return Build()
        try:
            record = json.loads(self.record.read_bytes())
            if record["version"] == 1:
                record |= {"cuda_library": None, "onnx": []}
                inputs = {n: d for n, d in inputs.items() if not n.endswith(_UNKNOWN_TO_VERSION_1)}
            elif record["version"] != RECORD_VERSION:
                raise self._refusal(f"its build has format version {record['version']!r}")
            abi, built_from = record["abi"], {**record["inputs"]}
            built_by = record["release"] if self.installed_as else None
            libraries = (self._library(record[key]) for key in ("library", "cuda_library"))
            built = Build(next(libraries), next(libraries), list(map(_mapping, record["onnx"])))
        except (ValueError, KeyError, TypeError, RecursionError, OSError) as error:
            raise self._refusal(f"{self.record.name} is damaged") from error
        if self.installed_as and built_by != release():
            raise self._refusal(f"it was built for phi-kernels {built_by} and this is {release()}")
        if abi != _native.ABI:
            raise self._refusal(
                f"it was built for ABI {abi} and this phi-kernels has ABI {_native.ABI}"
            )
        if inputs:
            for name in sorted({*inputs, *built_from}):
                if inputs.get(name) != built_from.get(name):
                    raise self._refusal(f"{name} has changed since it was built")
        return built

    def import_python_kernels(self) -> None:
        if self.python_kernels.is_file() and self.root not in _imported:
            runpy.run_path(str(self.python_kernels), run_name=f"{self.name}_kernels")
            _imported.add(self.root)

    def _holds_anything(self) -> bool:
        return self.record.exists() or self.python_kernels.exists() or bool(self.inputs())

    def _library(self, name: str | None) -> Path | None:
        if name is not None and not Path(name).name.isprintable():
            raise ValueError(name)
        return None if name is None else self.build / Path(name).name

    def _refusal(self, reason: str) -> PluginError:
        if self.installed_as:
            return PluginError(
                f"cannot load the installed plug-in {self.name}: {reason}; install a wheel of it "
                "that this phi-kernels has built"
            )
        return PluginError(
            f"cannot load the plug-in {self.root}: {reason}; run `phi-kernels build` on it"
        )


def _mapping(fields: dict[str, Any]) -> NodeMapping:
    mapping = NodeMapping(**fields)
    names = [*mapping[:3], *(mapping.inputs or ()), *(mapping.outputs or ())]
    tables = mapping.attributes, mapping.defaults, mapping.accepts
    if not all(isinstance(n, str) for n in names) or not all(isinstance(t, dict) for t in tables):
        raise TypeError(fields)
    return mapping
