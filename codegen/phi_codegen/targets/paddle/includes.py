"""When a header of Paddle's can be included: some need Eigen, glog or BLAS, which a wheel lacks."""

from __future__ import annotations

import os
import re
from pathlib import Path

from phi_codegen.targets import cpp_string

_DIRECTIVE = re.compile(rb'\n[ \t]*#[ \t]*(ifndef|if|else|endif|include)[ \t]*["<]?(!|[\w./+-]*)')
# The standard library's headers, and the system's.
_SYSTEM_HEADER = re.compile(r"\w+(?:\.h)?|(?:sys|linux)/.*")
_NEEDS_BUILD_FLAGS = {
    "paddle/phi/kernels/funcs/blas/blas.h": frozenset(
        {"(defined(PADDLE_WITH_MKLML) || defined(PADDLE_USE_OPENBLAS))"}
    )
}


class IncludeConditions:
    def __init__(self, root: Path) -> None:
        self._root = str(root)
        self._known = dict(_NEEDS_BUILD_FLAGS)

    def of(self, header: str) -> frozenset[str]:
        """Preprocessor conditions for what `header` includes when no macro is defined."""
        if header not in self._known:
            self._known[header] = frozenset()  # Ends a cycle.
            self._known[header] = self._search(header)
        return self._known[header]

    def _search(self, header: str) -> frozenset[str]:
        path = os.path.join(self._root, header)
        if not os.path.isfile(path):
            is_system = _SYSTEM_HEADER.fullmatch(header)
            return frozenset(() if is_system else [f"__has_include({cpp_string(header)})"])
        with open(path, "rb") as stream:
            directives = _DIRECTIVE.findall(b"\n" + stream.read())
        conditions: frozenset[str] = frozenset()
        taken: list[bool] = []
        for keyword, word in directives:
            if keyword == b"include":
                if word and all(taken):
                    conditions |= self.of(word.decode())
            elif keyword.startswith(b"if"):
                taken.append(keyword == b"ifndef" or word == b"!")
            elif taken:
                was_taken = taken.pop()
                taken += [not was_taken] if keyword == b"else" else []
        return conditions
