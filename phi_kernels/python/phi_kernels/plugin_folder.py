"""What a plug-in's folder holds, and whether its build is current."""

from __future__ import annotations

import hashlib
import json
import os
import re
import runpy
from dataclasses import dataclass
from pathlib import Path

from phi_kernels import _native
from phi_kernels.errors import PluginError
from phi_kernels.whole_files import replace_text

RECORD_VERSION = 1
SOURCE_SUFFIXES = (".cc", ".cpp", ".cxx")
_INPUT_SUFFIXES = (*SOURCE_SUFFIXES, ".h", ".hpp", ".yaml")
_imported: set[Path] = set()


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@dataclass(frozen=True)
class PluginFolder:
    root: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> PluginFolder:
        return cls(Path(path).resolve())

    @property
    def name(self) -> str:
        return re.sub(r"\W", "_", self.root.name, flags=re.ASCII)

    @property
    def build(self) -> Path:
        return self.root / "build"

    @property
    def record(self) -> Path:
        return self.build / "plugin.json"

    @property
    def python_kernels(self) -> Path:
        return self.root / "kernels.py"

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
                if name.endswith(_INPUT_SUFFIXES) and not name.startswith("."):
                    path = Path(parent, name)
                    found[path.relative_to(self.root).as_posix()] = digest(path)
        return dict(sorted(found.items()))

    def write_record(self, library: Path, inputs: dict[str, str]) -> None:
        record = {
            "version": RECORD_VERSION,
            "abi": _native.ABI,
            "library": library.name,
            "inputs": inputs,
        }
        replace_text(self.record, json.dumps(record, indent=2) + "\n")

    def current_library(self) -> Path | None:
        """None if there is only Python. A folder may be shipped without its sources."""
        inputs = self.inputs()
        if not self.record.exists():
            if inputs:
                raise self._refusal("it has not been built")
            if not self.python_kernels.is_file():
                raise PluginError(f"cannot load the plug-in {self.root}: it holds no kernels")
            return None
        try:
            record = json.loads(self.record.read_bytes())
            if record["version"] != RECORD_VERSION:
                raise self._refusal(f"its build has format version {record['version']!r}")
            abi, built_from = record["abi"], {**record["inputs"]}
            library = self.build / Path(record["library"]).name
            if not library.name.isprintable():
                raise ValueError(library)
        except (ValueError, KeyError, TypeError, RecursionError, OSError) as error:
            raise self._refusal(f"{self.record.name} is damaged") from error
        if abi != _native.ABI:
            raise self._refusal(
                f"it was built for ABI {abi} and this phi-kernels has ABI {_native.ABI}"
            )
        if inputs:
            for name in sorted({*inputs, *built_from}):
                if inputs.get(name) != built_from.get(name):
                    raise self._refusal(f"{name} has changed since it was built")
        return library

    def import_python_kernels(self) -> None:
        if self.python_kernels.is_file() and self.root not in _imported:
            runpy.run_path(str(self.python_kernels), run_name=f"{self.name}_kernels")
            _imported.add(self.root)

    def _refusal(self, reason: str) -> PluginError:
        return PluginError(
            f"cannot load the plug-in {self.root}: {reason}; run `phi-kernels build` on it"
        )
