"""Sorts a plug-in's sources into its libraries, and finds their compilers before any is run."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from phi_codegen.cli import CommandError
from phi_kernels.authoring import cuda_compiler
from phi_kernels.authoring.compiler import Compiler
from phi_kernels.plugin_folder import PluginFolder

_INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)', re.MULTILINE)
_REGISTERS_FOR_GPU = re.compile(rb"^\s*PD_REGISTER_KERNEL\(\s*\w+\s*,\s*GPU", re.MULTILINE)
_ONEDNN_HEADERS = ("phi/onednn/", "phi/compat/onednn", "oneapi/dnnl", "dnnl")


class Libraries:
    """Kernels for the cuda backend get a library of their own, so the rest loads without a GPU."""

    def __init__(self, folder: PluginFolder, inputs: Collection[str], sources: list[Path]) -> None:
        self._includes = {folder.root / name: _included(folder.root / name) for name in inputs}
        self._root = folder.root
        device = [path for path in sources if path.suffix == ".cu"]
        for_backend = [path for path in sources if self._reaches(path, "phi/cuda/")]
        toolkit, self._backend_flags = None, []
        registering = [path for path in device if _REGISTERS_FOR_GPU.search(path.read_bytes())]
        for path in (*for_backend, *registering):
            self._backend_flags = cuda_compiler.backend_link_flags(path.name)
            if path not in for_backend:
                raise CommandError(f'{path.name} needs #include "phi/cuda/context.h" for GPU')
        if device or for_backend:
            toolkit = cuda_compiler.find_toolkit([*device, *for_backend][0].name)
            cuda_compiler.refuse_unsafe_paths(device)
        self._cuda = [path for path in sources if for_backend and path in (*device, *for_backend)]
        self._host = [path for path in sources if path not in self._cuda]
        self.host = folder.build / f"{folder.name}.so" if self._host else None
        self.cuda = folder.build / f"{folder.name}.cuda.so" if self._cuda else None

        headers = (header for included in self._includes.values() for header in included)
        onednn = any(header.startswith(_ONEDNN_HEADERS) for header in headers)
        includes = [folder.build / "generated/include", folder.root]
        self.compiler = Compiler(folder.build / "objects", includes, onednn, toolkit)

    def build(self) -> None:
        if self.host:
            self.compiler.build(self._host, self.host)
        if self.cuda:
            beside = [f"-L{self.host.parent}", f"-l:{self.host.name}"] if self.host else []
            flags = [*beside, "-Wl,-rpath,$ORIGIN", *self._backend_flags]
            self.compiler.build(self._cuda, self.cuda, flags, with_cuda_runtime=True)

    def _reaches(self, source: Path, prefix: str) -> bool:
        """Whether it includes such a header, itself or through the folder's own."""
        seen, pending = {source}, [source]
        while pending:
            path = pending.pop()
            for header in self._includes.get(path, ()):
                if header.startswith(prefix):
                    return True
                found = {(base / header).resolve() for base in (path.parent, self._root)} - seen
                seen |= found
                pending += found
        return False


def _included(path: Path) -> Sequence[str]:
    return [name.decode(errors="replace") for name in _INCLUDE.findall(path.read_bytes())]
