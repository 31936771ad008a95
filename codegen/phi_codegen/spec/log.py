"""Where the spec readers put what they find."""

from __future__ import annotations

from phi_codegen.diagnostics import Diagnostic, Location, Severity

# The codes of errors that stop a whole file from being read.
UNREADABLE_CODES = frozenset({"encoding", "yaml-syntax", "yaml-limit"})


class SpecLog:
    def __init__(self, *, upstream: bool) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._mistake_severity = Severity.WARNING if upstream else Severity.ERROR

    def error(self, location: Location, code: str, message: str) -> None:
        """Something that cannot be read."""
        self.diagnostics.append(Diagnostic(location, Severity.ERROR, code, message))

    def mistake(self, location: Location, code: str, message: str) -> None:
        """Readable, but wrong. Only a warning in Paddle's own files, which a user cannot mend."""
        self.diagnostics.append(Diagnostic(location, self._mistake_severity, code, message))

    def warning(self, location: Location, code: str, message: str) -> None:
        self.diagnostics.append(Diagnostic(location, Severity.WARNING, code, message))
