"""A changed file's includes and namespaces."""

from __future__ import annotations

import re
from collections.abc import Callable

from phi_codegen.migrate.backends import ONEDNN
from phi_codegen.migrate.binding.model import Binding
from phi_codegen.migrate.legacy.corpus import INCLUDE
from phi_codegen.migrate.rewrite.spellings import respell
from phi_codegen.migrate.targets import Target
from phi_codegen.migrate.text.edits import Edits
from phi_codegen.migrate.text.source import Source, masked

_FLUID_CORE = re.compile(
    r"paddle/fluid/(framework/(op_registry|operator|tensor|lod_tensor|ddim)"
    r"|platform/(enforce|device_context|place|float16|bfloat16))\.h"
)
# What phi/compat/ stands in for, beside the above.
_PADDLE_ONLY = re.compile(
    r"paddle/(fluid/platform/mkldnn_(helper|reuse)|phi/core/(dense_tensor|ddim|enforce))\.h"
)
_THREAD_LOCALS = re.compile(r"[\w:]*(?:OneDNN|MKLDNNDevice)Context::tls\b")
_OPERATORS_OPEN = re.compile(r"namespace paddle \{\s*namespace operators \{")
_OPERATORS_CLOSE = re.compile(r"\} *// namespace operators\s*\} *// namespace paddle")
_FROM_FLUID = re.compile(
    r"(?<![\w:])(?:(?:::)?paddle::)?(?:platform|framework|math|memory|string|experimental|plat|ops)::"
    r"|\b(?:Variable|LoD)\b|PADDLE_ENFORCE_\w+_SUCCESS"
)


def includes_for(binding: Binding, target: Target, *, for_helper: bool = False) -> set[str]:
    is_onednn = binding.backend is ONEDNN
    if target is Target.PHI:
        own = set() if for_helper else {f"phi/ops/{binding.spec_operator}.h"}
        return own | {"phi/compat/onednn.h" if is_onednn else "phi/compat/paddle.h"}
    own = {"paddle/phi/core/dense_tensor.h" if for_helper else "paddle/phi/core/kernel_registry.h"}
    return own | ({"paddle/phi/backends/onednn/onednn_context.h"} if is_onednn else set())


def finish_file(text: str, source: Source, includes: set[str], target: Target) -> str:
    """A file with no legacy code left also loses fluid's spellings, headers and namespace."""
    if not re.search(r"\b(ExecutionContext|OpKernel|REGISTER_OP\w*)\b", masked(text)):
        text = _without_unused_aliases(respell(text))
        if target is Target.PHI:
            text = _replaced(text, [(_THREAD_LOCALS, masked(text), "phi::compat::tls")])
        stands_alone = _needs_only_phi(text, target) and not source.is_header
        if stands_alone:
            text = _in_namespace_phi(text)
        if stands_alone or target is Target.PHI:
            return _with_includes(text, includes, lambda name: _is_replaced(name, target))
    return _with_includes(text, includes, lambda name: False)


def _is_replaced(include: str, target: Target) -> bool:
    return bool(
        _FLUID_CORE.fullmatch(include) or (target is Target.PHI and _PADDLE_ONLY.fullmatch(include))
    )


def _needs_only_phi(text: str, target: Target) -> bool:
    """Whether every name in the file would still be found from inside namespace phi."""
    code = masked(text)
    kept = (name for name in INCLUDE.findall(text) if not _is_replaced(name, target))
    borrowed = {
        name
        for name in re.findall(r"(?<![\w:])(?:LoD)?Tensor\b", code)
        if not re.search(rf"using\s+{name}\s*=", code)
    }
    return (
        all(name.startswith(("paddle/phi/", "phi/", "dnnl", "oneapi/")) for name in kept)
        and not borrowed
        and not _FROM_FLUID.search(code)
        and len(_OPERATORS_OPEN.findall(text))
        == len(_OPERATORS_CLOSE.findall(text))
        == len(re.findall(r"namespace\s+paddle\b", code))
    )


def _in_namespace_phi(text: str) -> str:
    code = masked(text)
    return _replaced(
        text,
        [
            (_OPERATORS_OPEN, code, "namespace phi {"),
            (_OPERATORS_CLOSE, text, "}  // namespace phi"),
            (re.compile(r"\bpaddle::operators\b"), code, "phi"),
        ],
    )


def _replaced(text: str, rules: list[tuple[re.Pattern[str], str, str]]) -> str:
    """Each rule has a pattern, the view of `text` to search, and the replacement."""
    edits = Edits(text)
    for pattern, searched, replacement in rules:
        for found in pattern.finditer(searched):
            edits.replace(found.span(), replacement)
    return edits.render()


def _without_unused_aliases(text: str) -> str:
    """Drops `namespace ops = paddle::operators;`, which only the registrations used."""
    code, edits = masked(text), Edits(text)
    for alias in re.finditer(r"^namespace (ops|plat) = [\w:]+;[ \t]*\n", code, re.MULTILINE):
        if not re.search(rf"\b{alias[1]}::", code) and "/" not in text[slice(*alias.span())]:
            ends_block = text[alias.end() : alias.end() + 1] == "\n" and re.search(
                r"\n\n(namespace (ops|plat) = .*\n)?$",
                text[max(0, alias.start() - 80) : alias.start()],
            )
            edits.replace((alias.start(), alias.end() + bool(ends_block)))
    return edits.render()


def _with_includes(text: str, wanted: set[str], is_replaced: Callable[[str], bool]) -> str:
    """New includes go after the last one that no #if governs, or at the top."""
    edits, code = Edits(text), masked(text).replace("\\\n", "\\ ")  # a directive on one line
    first_code = re.search(r"^[ \t]*[^\s#]", code, re.MULTILINE)
    end = first_code.start() if first_code else len(code)
    # The #if that the code itself stands under: an include guard, or PADDLE_WITH_XPU.
    places: list[int] = [_after_opening_comment(text, code)]
    for directive in re.finditer(r"^[ \t]*#[ \t]*(\w+).*\n", code[:end], re.MULTILINE):
        if directive[1].startswith("if"):
            places.append(directive.end())
        elif directive[1] == "endif" and len(places) > 1:
            places.pop()
        elif directive[1] in ("include", "pragma") or (
            directive[1] == "define"
            and places[-1] == directive.start()
            and "\\" not in directive[0]
        ):
            places[-1] = directive.end()
    present = set()
    for include in INCLUDE.finditer(text):
        if is_replaced(include[1]):
            edits.replace((include.start(), text.find("\n", include.end()) + 1 or len(text)))
        else:
            present.add(include[1])
    edits.insert(places[-1], "".join(f'#include "{name}"\n' for name in sorted(wanted - present)))
    return edits.render()


def _after_opening_comment(text: str, code: str) -> int:
    return text.rfind("\n", 0, len(code) - len(code.lstrip())) + 1
