"""The comment on a parameter that `--fix` added, and the finding while the body ignores it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from phi_codegen.cpp import SourceFile, SourceSet
from phi_codegen.cpp.bodies import read_body
from phi_codegen.cpp.masking import blank_directives, closing_bracket, opening_bracket
from phi_codegen.cpp.parameters import declared_name
from phi_codegen.diagnostics import Diagnostic, Location, Severity

MARK = b"/* added by check --fix */"
MARK_WORD = b"--fix"
# A formatter may break the comment's line.
ANY_MARK = re.compile(rb"/\*[\s*]*added[\s*]+by[\s*]+check[\s*]+--fix[\s*]*\*/")
_IGNORABLE = re.compile(rb"\b(?:[A-Z_]*UNUSED[A-Z_]*|maybe_unused)\b|(?:\(\(|::)\s*_*unused_*\b")
_LAST_WORD = re.compile(rb"(\w+)\s*$")


class Unread(NamedTuple):
    function: str
    parameter: str
    location: Location

    def finding(self, kernel: str | None) -> Diagnostic:
        message = (
            f"{self.function} never reads '{self.parameter}', which --fix added; make the body "
            "honour it, or declare it [[maybe_unused]] if the result does not depend on it"
        )
        prefix = f"{kernel}: " if kernel else ""
        return Diagnostic(
            self.location, Severity.ERROR, "parameter-unread", prefix + message, kernel
        )


def unread_parameters(file: SourceFile, sources: SourceSet) -> Iterator[Unread]:
    """It starts from the marks, so that it finds a definition that no registration leads to."""
    marks = [mark.start() for mark in ANY_MARK.finditer(file.data)]
    code = blank_directives(file.code) if marks else b""
    for mark in marks:
        opening = opening_bracket(code, mark)
        if opening is None or code[opening : opening + 1] != b"(":
            continue  # The function is commented out.
        closing = closing_bracket(code, mark)
        # The mark belongs to the parameter before it, on either side of the comma.
        last = len(code[:mark].rstrip().removesuffix(b","))
        start = max(opening, code.rfind(b",", opening, last)) + 1
        comma = code.find(b",", last, closing)
        text = code[start : closing if comma < 0 else comma]
        name, body = declared_name(text), read_body(file, closing + 1, sources)
        if not name or body is None or _IGNORABLE.search(text):
            continue
        if not any(use.is_read for use in body.uses(name)):
            function = _LAST_WORD.search(code[max(0, opening - 256) : opening])
            location = file.locate(start + len(text) - len(text.lstrip()))
            yield Unread(function[1].decode() if function else "this function", name, location)
