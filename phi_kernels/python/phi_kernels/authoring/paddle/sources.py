"""The installed sources that are compiled into each library for Paddle."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from phi_codegen.cpp.masking import mask
from phi_kernels import _native

# In an editable install, the built files lie beside the extension and not beside this file.
_BUILT = Path(_native.__file__).parent
INSTALLED_HEADERS = _BUILT / "include"
SUPPORT = _BUILT / "in_paddle"
_SHARED_WITH_THE_CORE = (
    *("extras.cc", "state.cc", "text.cc", "warnings.cc"),
    *("threading.cc", "cpu_quota.cc", "crowding.cc", "sleeping_pool.cc", "team.cc"),
)
# A definition starts in the first column, with its return type.
_DEFINED = re.compile(rb"^(?!namespace|using|static|constexpr)\w[^(;={\n]*?\b(\w+)\(", re.MULTILINE)
_ANONYMOUS = re.compile(rb"^namespace \{$.*?^\}  // namespace$", re.MULTILINE | re.DOTALL)


def runtime_files(borrows_kernels: bool) -> list[Path]:
    shared = [SUPPORT / "core" / name for name in _SHARED_WITH_THE_CORE]
    own = sorted((SUPPORT / "src").glob("*.cc"))
    return shared + [path for path in own if borrows_kernels or path.stem != "borrowed_kernels"]


def members_digest() -> str:
    """The compiler does not list them as prerequisites, since system headers include them."""
    files = sorted(SUPPORT.glob("include/phi/paddle/members/*.h"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


def infer_meta_files(names: Iterable[str]) -> list[Path]:
    """The built-in InferMeta files that define one of `names`, or something that those use."""
    texts = {path: path.read_bytes() for path in sorted((SUPPORT / "infermeta").glob("*.cc"))}
    defined = {
        path: set(_DEFINED.findall(mask(_ANONYMOUS.sub(b"", text)))) for path, text in texts.items()
    }
    wanted = {name.encode() for name in names}
    chosen: list[Path] = []
    while more := [path for path in texts if path not in chosen and defined[path] & wanted]:
        chosen += more
        wanted.update(word for path in more for word in re.findall(rb"\w+", mask(texts[path])))
    return sorted(chosen)


def operators_included_by(files: Iterable[Path]) -> list[str]:
    """With those of the headers that they may include."""
    files = list(files)
    if files:
        files += [*SUPPORT.glob("infermeta/*.h"), *INSTALLED_HEADERS.glob("phi/infermeta/*.h")]
    texts = (path.read_text() for path in files)
    return sorted({name for text in texts for name in re.findall(r'"phi/ops/(\w+)\.h"', text)})
