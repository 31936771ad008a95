"""Findings for programs: JSON and SARIF."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from phi_codegen.diagnostics import Diagnostic

_SARIF_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
RULES = {
    "parameter-missing": "A kernel lacks a parameter that its reference has.",
    "parameter-added": "A kernel takes a parameter that its reference lacks.",
    "parameter-moved": "A kernel takes a parameter in another place than its reference.",
    "parameter-retyped": "A kernel takes a parameter with another type than its reference.",
    "parameter-renamed": "A parameter has another name than in the reference.",
    "parameter-unread": "A kernel never reads a parameter that --fix added.",
    "context-missing": "A kernel does not take a device context first.",
    "unknown-kernel": "The reference has no kernel of this name.",
    "function-not-found": "The registered function is in none of the files that were read.",
    "unknown-type": "A type could not be resolved.",
    "unread-source": "Part of a source file could not be read.",
    "spec-outlier": "A kernel differs from Paddle's YAML just as Paddle's own kernel does.",
    "tensor-class": "A kernel takes a tensor class that the YAML cannot name.",
    "nothing-checked": "No registration in the sources was checked.",
    "op-declaration": "Paddle refuses a custom operator's registration.",
    "op-inplace": "A custom operator's in-place map disagrees with its inputs and outputs.",
    "op-outputs": "A function's results disagree with its custom operator's outputs.",
    "op-gradient": "A gradient operator names what its forward operator does not have.",
    "op-eager-only": "A custom operator fails in a static graph.",
    "op-argument-order": "A parameter has the name of an argument in another place.",
    "op-unused-argument": "A kernel has no parameter for a declared input or attribute.",
    "op-loose-type": "A tensor parameter is a list, optional or writable, unlike its declaration.",
    "op-python-name": "An input or attribute cannot be a Python parameter.",
    "missing-api": "Paddle's headers lack a header, name, macro or method that is used.",
    "apis-unchecked": "There were no Paddle headers to look for dropped APIs in.",
}


def as_json(diagnostics: Sequence[Diagnostic], reference: str) -> str:
    rows = [
        {
            "file": found.location.file,
            "line": found.location.line,
            "column": found.location.column,
            "kernel": found.kernel,
            "severity": found.severity,
            "code": found.code,
            "message": found.message,
            "reference": reference,
        }
        for found in diagnostics
    ]
    return json.dumps(rows, indent=1)


def as_sarif(diagnostics: Sequence[Diagnostic], reference: str) -> str:
    rules = [
        {"id": code, "shortDescription": {"text": RULES.get(code, code.replace("-", " "))}}
        for code in sorted({found.code for found in diagnostics})
    ]
    results = [
        {
            "ruleId": found.code,
            "level": found.severity,
            # Single braces would mark a placeholder.
            "message": {"text": found.message.replace("{", "{{").replace("}", "}}")},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": _uri(found.location.file)},
                        "region": {
                            "startLine": found.location.line,
                            "startColumn": found.location.column,
                        },
                    }
                }
            ],
        }
        for found in diagnostics
    ]
    run = {
        "tool": {"driver": {"name": "phi-kernels", "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "properties": {"reference": reference},
        "results": results,
    }
    return json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1)


def _uri(file: str) -> str:
    """Relative where it can be: code scanning matches paths against the repository's."""
    path = Path(file)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
