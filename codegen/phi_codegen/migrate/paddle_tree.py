"""What the Paddle checkout around the given files already has."""

from __future__ import annotations

import re
from functools import cached_property

from phi_codegen.migrate.backends import GPU, GPUDNN, ONEDNN, Backend
from phi_codegen.migrate.findings import UnprovenError
from phi_codegen.migrate.legacy.corpus import Corpus
from phi_codegen.migrate.patches.devices import CONTEXTS, KERNEL_UTILS
from phi_codegen.migrate.patches.insertions import Patch, PlacedPatch
from phi_codegen.migrate.patches.onednn_extras import ACCESSORS, CONTEXT_HEADER, EXTRAS
from phi_codegen.migrate.text.edits import Span
from phi_codegen.migrate.text.source import Source

OP_UTILS = "paddle/phi/core/compat/op_utils.h"
_KERNELS = "paddle/phi/kernels"
_REGISTRATION = re.compile(rb"^PD_REGISTER_\w*KERNEL\(\s*(\w+)\s*,\s*(\w+)", re.MULTILINE)
_DEPRECATED = re.compile(r"\bdeprecated_op_names\s*[({=][^;]*")
_CONTEXT_HEADERS = {
    ONEDNN: CONTEXT_HEADER,
    GPU: "paddle/phi/backends/gpu/gpu_context.h",
    GPUDNN: "paddle/phi/backends/gpu/gpu_context.h",
}
# Paddle copies no other extra into a GPUContext.
_GPU_EXTRAS = frozenset(
    {
        "exhaustive_search",
        "fuse_relu_before_depthwise_conv",
        "is_test",
        "use_addto",
        "workspace_size_MB",
    }
)


class PaddleTree:
    """Files that lie in no checkout are taken to be for one that lacks nothing."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._placed: dict[tuple[Patch, Source], PlacedPatch] = {}

    @cached_property
    def kernels(self) -> set[tuple[str, str]]:
        """The name and the backend of each PHI kernel."""
        roots = {parent for source in self._corpus.sources for parent in source.folder.parents}
        return {
            (name.decode(), "GPU" if backend == b"KPS" else backend.decode())
            for root in roots
            for path in (root / _KERNELS).rglob("*.c[cu]")
            for name, backend in _REGISTRATION.findall(path.read_bytes())
        }

    def patch_for(
        self, backend: Backend, code: str, extras: set[str], file: Source
    ) -> PlacedPatch | None:
        """What the checkout must gain to call `code`. Raises if it cannot gain all of that."""
        names = ", ".join(sorted(extras))
        header = _CONTEXT_HEADERS.get(backend)
        if extras and (header is None or (backend is not ONEDNN and extras - _GPU_EXTRAS)):
            raise UnprovenError(
                f"the kernel reads {names}, and Paddle's {backend.name} context carries no such "
                "extra; make that an argument in the spec"
            )
        context = "GPUContext" if backend is GPUDNN else f"{backend.name}Context"
        caller = self._corpus.resolve_include(file, KERNEL_UTILS)
        if caller and context not in caller.masked:
            if backend in CONTEXTS:
                return self._place(CONTEXTS[backend], caller, file)
            raise UnprovenError(
                f"PHI in this checkout calls no kernel with a phi::{context}; "
                f"add that context to {KERNEL_UTILS} and kernel_registry.h first"
            )
        found = self._corpus.resolve_include(file, header) if header else None
        if found is None:
            return None
        asked = re.findall(r"\.((?:Has|Get)Dnn(?:Attr|Input)|Get(?:In|Out)putsName)\(", code)
        missing = {name for name in asked if name not in found.text}
        is_bare = backend is ONEDNN and not any(name in found.text for name in ACCESSORS)
        if beyond := missing - ACCESSORS if is_bare else missing:
            raise UnprovenError(
                f"the kernel needs {', '.join(sorted(beyond))}, which {header} lacks in this "
                "checkout; update Paddle first"
            )
        return self._place(EXTRAS, found, file) if missing else None

    def _place(self, patch: Patch, header: Source, file: Source) -> PlacedPatch:
        """`header` tells one checkout from another."""
        if (patch, header) not in self._placed:
            self._placed[patch, header] = PlacedPatch(patch, patch.files(self._corpus, file))
        return self._placed[patch, header]

    def deprecation(self, op: str, file: Source) -> tuple[Source, Span] | None:
        """Where Paddle lists the operator as one that must never reach a PHI kernel."""
        found = self._corpus.resolve_include(file, OP_UTILS)
        listed = _DEPRECATED.search(found.masked) if found else None
        if found is None or listed is None:
            return None
        item = re.compile(rf'"{op}"\s*,?\s*').search(found.text, *listed.span())
        return (found, item.span()) if item else None
