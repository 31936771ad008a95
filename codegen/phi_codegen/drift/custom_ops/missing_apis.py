"""Finds the headers, names, macros and methods that a custom operator uses and Paddle lacks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from phi_codegen.cpp import SourceFile, SourceSet
from phi_codegen.cpp.bodies import block_after, read_body
from phi_codegen.cpp.conditionals import conditions_at
from phi_codegen.cpp.masking import DIRECTIVE, blank_directives, closing_bracket
from phi_codegen.cpp.op_builders import ANY_OP_MACRO
from phi_codegen.diagnostics import Diagnostic, Severity, quote
from phi_codegen.drift.custom_ops.api_calls import may_call
from phi_codegen.drift.custom_ops.paddle_names import API_HEADER, PaddleNames, declares
from phi_codegen.drift.headers import describe_headers

_INCLUDE = re.compile(rb'\s*#\s*include\s*(["<])([^">\n]+)')
_EXTENSION_HEADER = re.compile(r"(?:^|/)(?:paddle/extension|ext_all)\.h$")
# Paddle Inference and Lite are packages of their own, with names in the same namespace.
_OTHER_PACKAGE = re.compile(r"(?:^|/)paddle_\w+\.h$")
_QUALIFIED = re.compile(
    rb"(?<![\w:])(?:(?<![\w>])::)?((?:paddle|phi)(?:\s*::\s*(?!template\b|operator\b)[A-Za-z_]\w*)+)"
)
_MACRO_CALL = re.compile(rb"\b((?:PD|PADDLE)_[A-Z\d_]+)\s*\(")
_TENSOR_PARAMETER = re.compile(rb"\bpaddle::Tensor\b[\s&]*(\w+)\s*[,)]")
_METHOD = re.compile(rb"\. ?(?:template )?(\w+) ?[(<]")
_GPU_CONDITION = re.compile(rb"(?:\W|defined|PADDLE_WITH_(?:CUDA|HIP)|__(?:CUDACC|NVCC|HIPCC)__)*+")
_EXTENSION_WORDS = (b"PD_BUILD", b"paddle::Tensor", b"paddle/extension.h", b"ext_all.h")
_MAX_PARTS = 8

Use = tuple[int, str, str]  # an offset, what is missing, and what to do


def has_api(root: Path) -> bool:
    return (root / API_HEADER).is_file()


def missing_apis(sources: SourceSet, root: Path | None) -> list[Diagnostic]:
    """`root` is Paddle's include folder, if there is one."""
    files = [file for file in sources.files(_EXTENSION_WORDS) if _is_extension(file, sources)]
    if not files:
        return []
    if root is None or not has_api(root):
        reason = "Paddle is not installed here" if root is None else f"{root} lacks the API headers"
        message = (
            f"{reason}, so dropped APIs were not looked for; "
            "name Paddle's package or include folder with --headers DIR"
        )
        return [Diagnostic(files[0].locate(0), Severity.NOTE, "apis-unchecked", message)]
    names, title = PaddleNames(root), describe_headers(root)
    found = []
    for file in files:
        reported = set()
        for offset, what, advice in sorted(_uses(file, sources, names)):
            # Another branch may be the one for this Paddle.
            is_sure = all(map(_GPU_CONDITION.fullmatch, conditions_at(file.code, offset)))
            if (what, is_sure) not in reported:
                reported.add((what, is_sure))
                advice = advice if is_sure else "ignore this if the #if keeps it from this Paddle"
                severity = Severity.ERROR if is_sure else Severity.WARNING
                message = f"{title} have no {what}; {advice}"
                found.append(Diagnostic(file.locate(offset), severity, "missing-api", message))
    return found


def _is_extension(file: SourceFile, sources: SourceSet) -> bool:
    """Whether it is a part of a custom operator, and not of a PHI kernel."""
    if file.op_builders or file.registrations:
        return bool(file.op_builders)
    files = sources.visible_from(file) if b"paddle::Tensor" in file.code else [file]
    return any(_EXTENSION_HEADER.search(include) for seen in files for include in seen.includes)


def _uses(file: SourceFile, sources: SourceSet, names: PaddleNames) -> Iterator[Use]:
    visible = list(sources.visible_from(file))
    yield from _includes(file, sources, names)
    yield from _methods(file, sources, names)
    if any(_OTHER_PACKAGE.search(include) for seen in visible for include in seen.includes):
        return
    # A macro's body is not compiled until it is used.
    code = blank_directives(file.code)
    for use in _QUALIFIED.finditer(code):
        parts = tuple(b"".join(use[1].split()).decode().split("::"))[:_MAX_PARTS]
        missing = names.first_missing(parts)
        if missing and not _is_own(missing, visible, sources):
            yield use.start(), f"'{'::'.join(missing)}'", _other_home(missing, parts, names)
        elif code.startswith(b"(", use.end()) and (heads := names.api_functions(parts)):
            arguments = code[use.end() + 1 : closing_bracket(code, use.end() + 1)]
            fits = any(may_call(head, arguments) for head in heads)
            if not fits and not _is_own(parts, visible, sources):
                place = f"{Path(heads[0].file.path).name}:{heads[0].location.line}"
                what = f"'{'::'.join(parts)}' for these arguments"
                yield use.start(), what, f"{place} has its parameters"
    for use in _MACRO_CALL.finditer(code):
        is_known = ANY_OP_MACRO.fullmatch(use[1]) or names.mentions(use[1].decode())
        if is_known or use[1] in sources.macros_of(file):
            continue
        if all(_sees_its_headers(seen, sources) for seen in visible if sources.knows(seen)):
            yield use.start(), f"macro {use[1].decode()}", "replace it, or define it"


def _is_own(name: tuple[str, ...], visible: list[SourceFile], sources: SourceSet) -> bool:
    """Whether the sources declare it, or make something else of its namespace."""
    if any(declares(file, name[:1]) and name[:1] not in file.namespaces for file in visible):
        return True
    others = sources.known_files((name[-1].encode(),))
    return any(declares(file, name) for file in (*visible, *others))


def _other_home(missing: tuple[str, ...], parts: tuple[str, ...], names: PaddleNames) -> str:
    leaf = parts[-1] if len(parts) > len(missing) else missing[-1]
    for scope in (("paddle",), ("paddle", "experimental"), ("phi",), ("phi", "dtype")):
        if names.first_missing((*scope, leaf)) is None:
            return f"did you mean '{'::'.join((*scope, leaf))}'?"
    return "replace it, or name the Paddle that you build with in --headers DIR"


def _includes_of(file: SourceFile) -> Iterator[tuple[int, bool, str]]:
    """The offset, whether it is in quotes, and the path."""
    for directive in DIRECTIVE.finditer(file.code):
        if include := _INCLUDE.match(file.data, directive.start() + directive[0].index(b"#")):
            yield include.start(), include[1] == b'"', include[2].decode(errors="replace")


def _sees_its_headers(file: SourceFile, sources: SourceSet) -> bool:
    return all(
        path.startswith("paddle/") or sources.finds_header(file, path)
        for _, is_quoted, path in _includes_of(file)
        if is_quoted
    )


def _includes(file: SourceFile, sources: SourceSet, names: PaddleNames) -> Iterator[Use]:
    for offset, _, path in _includes_of(file):
        if not path.startswith("paddle/") or _OTHER_PACKAGE.search(path):
            continue
        # Paddle Inference keeps the same headers under paddle/include.
        inner = path.removeprefix("paddle/include/").removeprefix("experimental/")
        homes = names.namesakes(path)
        is_there = path in homes or (inner != path and {inner, f"paddle/{inner}"} & set(homes))
        if is_there or sources.finds_header(file, path):
            continue
        meant = "paddle/extension.h" if _EXTENSION_HEADER.search(path) else None
        meant = meant or (homes[0] if len(homes) == 1 else None)
        advice = f"did you mean '{meant}'?" if meant else "include another, or supply it"
        yield offset, quote(path), advice


def _methods(file: SourceFile, sources: SourceSet, names: PaddleNames) -> Iterator[Use]:
    for builder in file.op_builders:
        for method in {method for variant in builder.variants for method in variant.methods}:
            if not names.mentions(method, "/op_meta_info.h"):
                advice = "did you mean SetInplaceMap?" if method == "Inplace" else "remove it"
                yield file.offset_of(builder.location), f"OpMetaInfoBuilder::{method}", advice
    tables = (*file.functions.values(), *file.value_functions.values())
    for head in (head for heads in tables for head in heads if head.is_definition):
        for tensor in _TENSOR_PARAMETER.findall(head.parameters) if head.offset else ():
            assert head.offset is not None
            yield from _tensor_methods(
                file, head.offset + len(head.parameters), tensor, sources, names
            )


def _tensor_methods(
    file: SourceFile, offset: int, tensor: bytes, sources: SourceSet, names: PaddleNames
) -> Iterator[Use]:
    """The calls on a parameter, in the body that follows `offset`."""
    block = block_after(file.code, offset) or b""
    start = file.code.find(b"{", offset)
    for call in re.finditer(rb"(?<![\w.>])%b\s*\.\s*(?:template\s+)?(\w+)\s*[(<]" % tensor, block):
        if names.mentions(call[1].decode(), "/api/include/tensor.h"):
            continue
        # A local of the same name may hide it.
        body = read_body(file, offset, sources)
        uses = body.uses(tensor.decode()) if body else []
        if any((method := _METHOD.match(use.after)) and method[1] == call[1] for use in uses):
            yield start + call.start(1), f"'paddle::Tensor::{call[1].decode()}'", "replace it"
