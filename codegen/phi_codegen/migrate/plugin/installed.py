"""Where the installed Paddle declares a name."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from phi_codegen.migrate.plugin.declarations import Namespace, read_declarations
from phi_codegen.migrate.text.source import to_text

# Every plug-in sees these without an include of its own.
_ALWAYS_INCLUDED = (
    *(
        f"paddle/phi/core/{name}.h"
        for name in ("ddim", "dense_tensor", "device_context", "enforce")
    ),
    *(f"paddle/phi/common/{name}.h" for name in ("place", "data_type", "scalar", "int_array")),
    *(f"paddle/phi/common/{name}.h" for name in ("float16", "bfloat16", "complex")),
    *(f"paddle/common/{name}.h" for name in ("ddim", "enforce", "errors", "layout", "macros")),
    "paddle/phi/backends/cpu/cpu_context.h",
    "paddle/utils/optional.h",
    "paddle/utils/none.h",
)
_SEARCHED = (
    *(f"{folder}/**/*.h" for folder in ("phi/kernels/funcs", "phi/core", "phi/common", "utils")),
    *(f"{folder}/*.h" for folder in ("phi/kernels", "phi/backends", "phi/backends/cpu", "common")),
    *(f"phi/{folder}/*.h" for folder in ("kernels/cpu", "kernels/impl", "infermeta")),
)
_OTHER_DEVICES = re.compile(r"\.cu\.h|gpu|xpu|cuda|cudnn|hip|sparse/|distributed/|platform/")
_AT_THE_MARGIN = re.compile(
    r"\n(?:(?:struct|class|enum(?: class)?|#define) (?:\w+_API |PADDLE_ALIGN\(.*\) )?(\w++)(?!;)"
    r"|(?:using|typedef) [^=;\n]*?(\w+)(?: =|;)"
    r"|(?=\w)(?:[^(=\n ]++ ++)*+[*&]?(\w++)\(|const[^(=\n]*?(\w+)(?:\[\])? =)"
)
_HOMES = (("phi",), ("phi", "funcs"), ("common",))


@dataclass(frozen=True)
class Provided:
    namespace: Namespace
    name: str
    header: str

    @property
    def needs_include(self) -> bool:
        return self.header not in _ALWAYS_INCLUDED

    def __str__(self) -> str:
        return "::".join((*self.namespace, self.name))


def likely_names(text: str) -> set[str]:
    """What a header may declare, at a glance: Paddle puts declarations at the margin."""
    return {"".join(groups) for groups in _AT_THE_MARGIN.findall(text)}


class InstalledPaddle:
    def __init__(self, include: Path) -> None:
        self._include = include
        self._declared: dict[str, list[Provided]] = {}
        self._found: dict[str, list[Provided]] = {}

    @cached_property
    def _texts(self) -> dict[str, str]:
        paths = (path for pattern in _SEARCHED for path in self._include.glob(f"paddle/{pattern}"))
        names = sorted(path.relative_to(self._include).as_posix() for path in paths)
        return {
            name: to_text((self._include / name).read_bytes())
            for name in names
            if not _OTHER_DEVICES.search(name)
        }

    @cached_property
    def _headers(self) -> dict[str, list[str]]:
        headers = defaultdict(list)
        for header, text in self._texts.items():
            for name in likely_names(text):
                headers[name].append(header)
        return headers

    def in_namespace(
        self, namespace: Namespace, name: str, included: Collection[str]
    ) -> Provided | None:
        return _best([each for each in self._all(name) if each.namespace == namespace], included)

    def moved(self, namespace: Namespace, name: str, included: Collection[str]) -> Provided | None:
        """What `namespace::name` has become. `included` are the legacy headers' file names."""
        return _best(
            [
                each
                for each in self._all(name)
                if each.namespace in _HOMES
                or (each.namespace and each.namespace[-1:] == namespace[-1:])
                or each.namespace == ("phi", "dtype")
                or (each.namespace and Path(each.header).name in included)
            ],
            included,
        )

    def is_among(self, name: str, included: Collection[str]) -> bool:
        return any(header.rpartition("/")[2] in included for header in self._headers.get(name, ()))

    def _all(self, name: str) -> list[Provided]:
        if name not in self._found:
            headers = self._headers.get(name, [])
            common = [header for header in headers if header in _ALWAYS_INCLUDED]
            self._found[name] = self._among(common, name) or self._among(headers, name)
        return self._found[name]

    def _among(self, headers: list[str], name: str) -> list[Provided]:
        for header in headers:
            if header not in self._declared:
                self._declared[header] = [
                    Provided(declaration.namespace, each, header)
                    for declaration in read_declarations(self._texts[header])
                    if not declaration.is_forward
                    for each in declaration.names
                ]
        return [each for header in headers for each in self._declared[header] if each.name == name]


def _best(candidates: list[Provided], included: Collection[str]) -> Provided | None:
    def distance(each: Provided) -> tuple[bool, bool, bool, int]:
        is_known = Path(each.header).name in included
        return not is_known, each.namespace[:1] != ("phi",), "impl" in each.header, len(each.header)

    return min(candidates, key=distance, default=None)
