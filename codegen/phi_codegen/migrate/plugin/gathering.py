"""One source file for an operator: its new functions, and all that they name.

A name is looked up as the compiler would, from the innermost namespace outwards. What the
operator's own files declare is copied, into a namespace of the operator's. What belonged to the
framework is the installed Paddle's of that name, or one of stand_ins.h.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

from phi_codegen.migrate.plugin.declarations import (
    Declaration,
    Namespace,
    Reference,
    read_declarations,
    references,
)
from phi_codegen.migrate.plugin.installed import InstalledPaddle, Provided
from phi_codegen.migrate.plugin.preprocessing import without_gaps
from phi_codegen.migrate.plugin.spellings import modernised, standard_headers
from phi_codegen.migrate.text.edits import Edits
from phi_codegen.migrate.text.source import Source
from phi_codegen.migrate.text.tokens import squeeze

OPERATORS = ("paddle", "operators")
_LEGACY = re.compile(r"\b(ExecutionContext|InferShapeContext|OpKernel|OperatorWithKernel)\b")
_FOR_ANOTHER_DEVICE = re.compile(r"[^{(]*<[^{(]*\b(GPU|XPU|NPU|MLU|CUDA)\w*Context\b")
_ALIAS = re.compile(r"namespace (\w+) = (?:::)?([\w:]+);")
_DIRECTIVE = re.compile(r"using namespace (?:::)?([\w:]+);")
# The namespaces that legacy code names without `paddle::`, or without `paddle::operators::`.
_IN_PADDLE = {
    "framework",
    "platform",
    "memory",
    "string",
    "distributed",
    "imperative",
    "operators",
    "experimental",
}
_IN_OPERATORS = {"math", "jit", "detail", "details"}
# Both runtimes have these, whatever Paddle's headers say.
_OURS = {"MetaTensor", "InferContext", "HostContext", "StrCat", "kDataTypeOf", "SizeOf"}
_EIGEN = "paddle/phi/kernels/funcs/eigen/common.h"


@dataclass(frozen=True)
class Piece:
    """A declaration for the new file. `source` is None for one of ours."""

    declaration: Declaration
    source: Source | None
    is_stand_in: bool = False


@cache
def _stand_ins() -> list[Piece]:
    text = Path(__file__).with_name("stand_ins.h").read_text()
    return [Piece(declaration, None, True) for declaration in read_declarations(text)]


def home_of(op: str) -> str:
    """The namespace of an operator's code."""
    return f"{op}_op"


def _new_namespace(namespace: Namespace) -> Namespace:
    for outer in (OPERATORS, ("paddle",), ("phi",)):
        if namespace[: len(outer)] == outer:
            return namespace[len(outer) :]
    return namespace


class Gatherer:
    def __init__(
        self, op: str, texts: Mapping[Source, str], included: Sequence[str], paddle: InstalledPaddle
    ) -> None:
        """`texts` are the converted files in order, and `included` the framework's headers."""
        self._home, self._paddle = home_of(op), paddle
        self._included = {Path(name).name for name in included}
        self._aliases: dict[str, Namespace] = {}
        self._directives: dict[Source | None, list[Namespace]] = defaultdict(list)
        self._pieces = list(_stand_ins())
        for source, text in texts.items():
            self._pieces += self._read(source, text)
        self._by_name: dict[tuple[Namespace, str], list[Piece]] = defaultdict(list)
        for piece in self._pieces:
            for name in piece.declaration.names:
                self._by_name[piece.declaration.namespace, name].append(piece)
        self._chosen: dict[Piece, str] = {}
        self._usings: set[str] = set()
        self.provided: set[Provided] = set()
        self.missing: dict[str, Piece] = {}  # each name that nobody has, and who asks for it

    def _read(self, source: Source, text: str) -> Iterator[Piece]:
        for declaration in read_declarations(text):
            if alias := _ALIAS.fullmatch(declaration.text):
                self._aliases[alias[1]] = tuple(alias[2].split("::"))
            elif directive := _DIRECTIVE.fullmatch(declaration.text):
                self._directives[source].append(tuple(directive[1].split("::")))
            elif not (
                _LEGACY.search(re.sub(r"//.*", "", declaration.text))
                or _FOR_ANOTHER_DEVICE.match(declaration.text)
                or (declaration.is_forward and self._is_frameworks(declaration.namespace))
            ):
                yield Piece(declaration, source)

    @staticmethod
    def _is_frameworks(namespace: Namespace) -> bool:
        return namespace == ("phi",) or (
            namespace[:1] == ("paddle",) and namespace[:2] != OPERATORS
        )

    def add(self, text: str, namespace: Namespace, source: Source | None) -> None:
        """New code, which goes after all that is there."""
        code = re.sub(r"\A(\s*//.*\n)*", "", text)
        declared = [name for each in read_declarations(code) for name in each.names]
        piece = Piece(Declaration(tuple(declared), namespace, (0, 0), text), source)
        self._pieces.append(piece)
        for name in declared:
            self._by_name[namespace, name].append(piece)
        self._choose(piece)

    def outside(self, text: str) -> str:
        """New code for outside the operator's namespace, with its names spelled from there."""
        return self._resolved(
            Piece(Declaration((), OPERATORS, (0, 0), text), None), is_outside=True
        )

    def copied(self) -> Iterator[tuple[Piece, str]]:
        return ((piece, self._chosen[piece]) for piece in self._pieces if piece in self._chosen)

    def _choose(self, piece: Piece) -> None:
        if piece not in self._chosen:
            self._chosen[piece] = ""
            self._chosen[piece] = self._resolved(piece, is_outside=False)

    def _resolved(self, piece: Piece, *, is_outside: bool) -> str:
        text = modernised(without_gaps(piece.declaration.text + "\n")[:-1])
        edits = Edits(text)
        for reference in references(text):
            if is_outside and not reference.qualifiers and reference.name.islower():
                continue
            spelling = self._look_up(reference, piece)
            if spelling is not None and spelling[0] == self._home:
                spelling = spelling if is_outside else spelling[1:]
            if spelling and (reference.qualifiers or (is_outside and spelling[0] == self._home)):
                edits.replace(reference.span, "::".join(spelling))
        return edits.render()

    def _look_up(self, reference: Reference, piece: Piece) -> Namespace | None:
        """The name in full. None leaves it as it is."""
        name, qualifiers = reference.name, reference.qualifiers
        if qualifiers:
            qualifiers = self._aliases.get(qualifiers[0], qualifiers[:1]) + qualifiers[1:]
        if qualifiers[:1] == ("phi",) and (piece.is_stand_in or name in _OURS):
            return None
        if qualifiers[-1:] == ("errors",):
            return ("phi", "errors", name)
        home = piece.declaration.namespace or OPERATORS  # A macro is used from there.
        scopes = [home[:depth] + qualifiers for depth in range(len(home), -1, -1)]
        opened = [each + qualifiers for each in self._directives[piece.source]]
        for scope in (*scopes, *opened):
            if pieces := self._by_name.get((scope, name)):
                own = [each for each in pieces if not each.is_stand_in]
                for each in pieces if piece.is_stand_in else own or pieces:
                    self._choose(each)
                return (self._home, *_new_namespace(scope), name)
        if qualifiers:
            return self._look_up_in_paddle(reference, qualifiers, piece)
        if reference.is_type_or_call and not piece.is_stand_in:
            self._import(name, [scope for scope in (*scopes, *opened) if scope])
        return None

    def _look_up_in_paddle(
        self, reference: Reference, qualifiers: Namespace, piece: Piece
    ) -> Namespace | None:
        name, home = reference.name, piece.declaration.namespace
        if home[:1] == ("phi",) and qualifiers[0] in ("funcs", "dtype", "backends", *_IN_OPERATORS):
            qualifiers = ("phi", *qualifiers)
        elif qualifiers[0] in _IN_PADDLE:
            qualifiers = ("paddle", *qualifiers)
        elif qualifiers[0] in _IN_OPERATORS:
            qualifiers = (*OPERATORS, *qualifiers)
        elif qualifiers[0] not in ("paddle", "phi", "pten"):
            return None
        found = self._paddle.in_namespace(qualifiers, name, self._included)
        if found is None or (
            found.needs_include and qualifiers[0] == "paddle" and "string" not in qualifiers
        ):
            found = self._paddle.moved(qualifiers, name, self._included) or found
        if found is None:
            self.missing.setdefault("::".join((*reference.qualifiers, name)), piece)
            return None
        self.provided.add(found)
        return (*found.namespace, name)

    def _import(self, name: str, scopes: Sequence[Namespace]) -> None:
        """A bare name keeps its spelling, since it may be a member's: a `using` brings it in."""
        for scope in scopes:
            found = None
            if scope[0] == "phi":
                found = self._paddle.in_namespace(scope, name, self._included)
            elif scope[:2] == OPERATORS:
                if name[0].isupper() and self._paddle.is_among(name, self._included):
                    found = self._paddle.moved(scope, name, self._included)
            elif scope[0] == "paddle" and scope[1:]:
                found = self._paddle.moved(scope, name, self._included)
            if found:
                self.provided.add(found)
                self._usings.add(f"using {found};")
                return

    def render(self, opening: str, own_headers: Sequence[str], ending: Sequence[str]) -> str:
        blocks = self._blocks()
        code = "\n".join([*blocks, *ending])
        sources = {piece.source for piece in self._chosen if piece.source}
        written = re.findall(r"(?m)^#include <(\w+|[\w/]+\.h)>", "".join(s.text for s in sources))
        standard = sorted({*standard_headers(code), *written})
        paddles = {each.header for each in self.provided if each.needs_include}
        paddles |= {_EIGEN} if re.search(r"\bEigen::|eigen_device", code) else set()
        includes = [
            "".join(f"#include <{name}>\n" for name in standard),
            "".join(
                f'#include "{name}"\n'
                for name in (*sorted(paddles), "phi/compat/paddle.h", *own_headers)
            ),
        ]
        opened = {each for source in sources for each in self._directives[source]}
        usings = [
            f"using namespace {'::'.join(each)};"
            for each in sorted(opened)
            if each[0] in ("std", "Eigen")
        ]
        inside = ["\n".join([*usings, *sorted(self._usings)]), *blocks]
        parts = [opening, *includes, _in_namespace(self._home, inside), *ending]
        return re.sub(r"\n(?: *\n){2,}", "\n\n", "\n\n".join(filter(None, parts)).lstrip()) + "\n"

    def _blocks(self) -> list[str]:
        seen: set[tuple[Namespace, str]] = set()
        kept = []
        for piece, text in self.copied():
            key = _new_namespace(piece.declaration.namespace), squeeze(text)
            if key not in seen:
                seen.add(key)
                kept.append((key[0], without_gaps(piece.declaration.comment).lstrip() + text))
        return [
            _in_namespace("::".join(namespace), [text for _, text in group])
            for namespace, group in groupby(kept, key=lambda item: item[0])
        ]


def _in_namespace(name: str, texts: Sequence[str]) -> str:
    parts = [f"namespace {name} {{", *texts, f"}}  // namespace {name}"] if name else texts
    return "\n\n".join(filter(None, parts))
