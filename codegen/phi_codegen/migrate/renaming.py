"""`--rename-only`: mkldnn becomes onednn in names, file names and includes.

Strings stay, since saved models hold them. So does any name that is declared outside the given
files, such as PADDLE_WITH_MKLDNN, unless Paddle has a onednn name for the same thing.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tree_sitter import Node

from phi_codegen import progress
from phi_codegen.cli import CommandError
from phi_codegen.in_place import Change
from phi_codegen.migrate.changes import Result
from phi_codegen.migrate.findings import Outcome, Status, Todo
from phi_codegen.migrate.legacy.corpus import INCLUDE, Corpus
from phi_codegen.migrate.legacy.outline import declared_name, descendants
from phi_codegen.migrate.text.edits import Edits
from phi_codegen.migrate.text.source import Source

_SPELLINGS = {"MKLDNN": "OneDNN", "Mkldnn": "OneDNN", "MklDnn": "OneDnn", "mkldnn": "onednn"}
_OLD = re.compile("|".join(_SPELLINGS))
_OLD_NAME = re.compile(rf"\b\w*(?:{_OLD.pattern})\w*", re.ASCII)
_ANGLE_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]*<([^>\n]+)>", re.MULTILINE)
_FLUID_SCOPE = r"(?:(?:::)?\b(?:paddle::)?plat(?:form)?::)?"
_PADDLES_OWN = {
    "MKLDNNDeviceContext": "phi::OneDNNContext",
    "MKLDNNHandlerT": "phi::funcs::OneDNNHandlerT",
    "MKLDNNHandlerNoCachingT": "phi::funcs::OneDNNHandlerNoCachingT",
    "MKLDNNMemoryFormat": "dnnl::memory::format_tag",
    "kMKLDNN": "ONEDNN",
}
_NAMED_NODES = ("class_specifier", "struct_specifier", "enum_specifier", "namespace_definition")
_DEFINING_NODES = ("alias_declaration", "enumerator", "preproc_def", "preproc_function_def")
_EXPECTED = re.compile(r"MKLDNN|PADDLE_WITH_\w+|FLAGS_\w+")


def new_name(name: str) -> str:
    return _OLD.sub(lambda old: "ONEDNN" if name.isupper() else _SPELLINGS[old[0]], name)


def rename(sources: Sequence[Source], roots: Sequence[Path]) -> Result:
    corpus = Corpus(sources)
    progress.show("finding names")
    mentioning = [source for source in sources if _OLD.search(source.text)]
    outsiders = _outsiders(corpus, sources)
    names = _safe_names(mentioning) - _names_shared_with(outsiders) - _overrides(mentioning)
    moves = _moves(sources, roots)
    outcomes, changes = [], []
    for source in progress.counted(sources, "renaming in files"):
        outcome = Outcome(str(source.path), 1, None, status=Status.MIGRATED)
        text = (
            _renamed_text(corpus, source, names, moves, outcome)
            if source in mentioning
            else source.text
        )
        if text != source.text or source.path in moves:
            changes.append(
                Change(source.path, source.raw, source.encode(text), moves.get(source.path))
            )
        if source.path in moves:
            outcome.todo += _broken_includes(corpus, source, outsiders, moves)
        if outcome.todo:
            outcome.status = Status.PARTIAL
        if outcome.todo or text != source.text or source.path in moves:
            outcomes.append(outcome)
    given = {source.path for source in sources}
    for path in (path for path in moves if path not in given):
        changes.append(Change(path, path.read_bytes(), path.read_bytes(), moves[path]))
    for outcome in outcomes:
        if Path(outcome.file) in moves:
            outcome.notes.append(
                f"becomes {moves[Path(outcome.file)]}; update the build files that name it"
            )
    return Result(outcomes, changes)


def _outsiders(corpus: Corpus, sources: Sequence[Source]) -> list[Source]:
    """Files that were not given, and that include a given one or are included by one."""
    near = (other for s in sources for other in (*corpus.visible(s), *corpus.users_of(s)))
    return [other for other in dict.fromkeys(near) if not corpus.is_given(other)]


def _names_shared_with(outsiders: Sequence[Source]) -> set[str]:
    """All the names in these files but their local variables."""
    names: set[str] = set()
    for source in (source for source in outsiders if _OLD.search(source.masked)):
        local = {
            name
            for node in descendants(source.root)
            if node.type in ("compound_statement", "parameter_list")
            for child in node.named_children
            if child.type.endswith("declaration")
            for name in _declared_by(source, child)
        }
        names |= set(_OLD_NAME.findall(source.masked)) - local
    return names


def _declared_by(source: Source, node: Node) -> list[str]:
    found = map(declared_name, node.children_by_field_name("declarator"))
    return [source.of(name) for name in found if name]


def _overrides(sources: Sequence[Source]) -> set[str]:
    """Members that override a function which no given file declares."""
    code = "\n".join(source.masked for source in sources)
    overriding = re.findall(rf"({_OLD_NAME.pattern})\s*\([^;{{}}]*\b(?:override|final)\b", code)
    return set(overriding) - set(
        re.findall(rf"\bvirtual\b[^;{{}}(]*?({_OLD_NAME.pattern})\s*\(", code)
    )


def _broken_includes(
    corpus: Corpus, header: Source, outsiders: Sequence[Source], moves: dict[Path, Path]
) -> Iterator[Todo]:
    for source in outsiders:
        for include in INCLUDE.finditer(source.text) if header.path.name in source.text else ():
            if corpus.resolve_include(source, include[1]) is header:
                reason = f"{include[1]} becomes {moves[header.path]}; give this file too"
                yield source.todo(include.start(1), reason)


def _declared_names(source: Source) -> Iterator[str]:
    for node in descendants(source.root):
        if node.type in _DEFINING_NODES or (
            node.type in _NAMED_NODES and node.child_by_field_name("body")
        ):
            found = [node.child_by_field_name("name")]
        elif node.type == "type_definition":
            found = list(node.children_by_field_name("declarator"))
        elif node.type.endswith(("declaration", "definition", "range_loop")):
            found = [declared_name(child) for child in node.children_by_field_name("declarator")]
        else:
            continue
        yield from (source.of(name) for name in found if name)


def _safe_names(sources: Sequence[Source]) -> set[str]:
    """Those declared in the files, less any that a string, a flag or `##` could also spell."""
    names = {
        name for source in sources for name in _declared_names(source) if _OLD_NAME.fullmatch(name)
    }
    for source in sources:
        names -= set(re.findall(r'"(\w+)"', source.text))
        for fragment in _OLD_NAME.findall(
            " ".join(re.findall(r"\w+(?=\s*##)|(?<=##)\s*\w+", source.masked))
        ):
            names = {name for name in names if fragment not in name}
        present = set(re.findall(r"\w+", source.masked))
        names -= {name for name in names & present if new_name(name) in present}
    return {name for name in names if not _EXPECTED.fullmatch(name)}


def _moves(sources: Sequence[Source], roots: Sequence[Path]) -> dict[Path, Path]:
    """A folder inside a given one moves with all that it holds."""
    moves = {
        s.path: s.path.with_name(new_name(s.path.name)) for s in sources if not s.path.is_symlink()
    }
    for root in filter(Path.is_dir, roots):
        for path in sorted(root.rglob("*")):
            inner = path.parent.relative_to(root)
            is_hidden = any(part.startswith(".") for part in inner.parts)
            if (
                path.is_file()
                and not path.is_symlink()
                and not is_hidden
                and _OLD.search(str(inner))
            ):
                known = Path(os.path.normpath(path))
                moves[known] = root / new_name(str(inner)) / moves.get(known, path).name
    moves = {old: new for old, new in moves.items() if old != new}
    taken: set[Path] = set()
    for old, new in moves.items():
        if os.path.lexists(new) or new in taken:
            raise CommandError(f"cannot rename {old}: {new} is taken; nothing was changed")
        taken.add(new)
    return moves


def _renamed_text(
    corpus: Corpus, source: Source, names: set[str], moves: dict[Path, Path], outcome: Outcome
) -> str:
    edits, code = Edits(source.text), source.masked
    includes = [*INCLUDE.finditer(source.text), *_ANGLE_INCLUDE.finditer(source.text)]
    for include in includes:
        header = corpus.resolve_include(source, include[1])
        if header and header.path in moves:
            pairs = dict(
                zip(reversed(header.path.parts), reversed(moves[header.path].parts), strict=False)
            )
            edits.replace(
                include.span(1), "/".join(pairs.get(part, part) for part in include[1].split("/"))
            )
        elif _OLD.search(include[1]) and include.re is INCLUDE:
            outcome.todo.append(
                source.todo(
                    include.start(1),
                    f"{include[1]} was not given, so it keeps its name; give it too",
                )
            )
    reported = set()
    for found in re.finditer(
        rf"(\busing\s+)?{_FLUID_SCOPE}({_OLD_NAME.pattern})", source.text, re.ASCII
    ):
        if any(include.start() <= found.start() < include.end() for include in includes):
            continue
        name, is_code = found[2], code[found.start(2)] != " "
        if not is_code and (name not in names or not _is_in_comment(source, found.start(2))):
            continue
        if name in names:
            edits.replace(found.span(2), new_name(name))
        elif name in _PADDLES_OWN and (
            name != "kMKLDNN" or code.endswith("DataLayout::", 0, found.start(2))
        ):
            # Every use is now written in full, so a using-declaration has no work left.
            if found[1] and code[found.end() : found.end() + 1] == ";":
                edits.remove_lines((found.start(), found.end() + 1))
            else:
                edits.replace(found.span(), (found[1] or "") + _PADDLES_OWN[name])
        elif (
            name not in reported
            and not _EXPECTED.fullmatch(name)
            and f'"{name}"' not in source.text
        ):
            reported.add(name)
            reason = (
                f"{name} is declared elsewhere or used there, or its new name is taken, so it "
                "stays; give all files that have it"
            )
            outcome.todo.append(source.todo(found.start(2), reason))
    return edits.render()


def _is_in_comment(source: Source, offset: int) -> bool:
    node = source.root.descendant_for_byte_range(offset, offset + 1)
    return node is not None and node.type == "comment"
