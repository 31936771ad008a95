"""Fluid's `proto::VarType::Type` becomes `phi::DataType`, and so does an int that holds one."""

from __future__ import annotations

import re

from phi_codegen.migrate.findings import UnprovenError

CODES = {
    **{"UNDEFINED": -1, "BOOL": 0, "INT16": 1, "INT32": 2, "INT64": 3, "FLOAT16": 4, "FLOAT32": 5},
    **{"FLOAT64": 6, "UINT8": 20, "INT8": 21, "BFLOAT16": 22, "COMPLEX64": 23, "COMPLEX128": 24},
}
# PHI's enumerator, by fluid's and by its number.
NAMES = {
    **{name: name for name in CODES},
    **{str(code): name for name, code in CODES.items()},
    **{"FP16": "FLOAT16", "FP32": "FLOAT32", "FP64": "FLOAT64", "BF16": "BFLOAT16"},
}
_FRAMEWORK = r"(?<![\w:])(?:(?:::)?paddle::)?(?:framework::)?"
_CAST = r"VarType(?:::|_)Type>?\s*\(\s*"
# What the conversion writes where legacy code read a DataType as an int.
_AS_INT = (
    r"(\w+) == phi::DataType::UNDEFINED \? -1 : static_cast<int>\([\w:]*TransToProtoVarType\(\1\)\)"
)
SPELLINGS = (
    (re.compile(rf"static_cast<[\w:]*VarType::Type>\(\s*{_AS_INT}\)"), r"\1"),
    (re.compile(rf"{_FRAMEWORK}proto::VarType(?:::|_)Type\b(?![:_])"), "phi::DataType"),
    (
        re.compile(rf"{_FRAMEWORK}proto::VarType(?:::Type::|::|_Type_)({'|'.join(NAMES)})\b"),
        lambda found: f"phi::DataType::{NAMES[found[1]]}",
    ),
    (
        re.compile(
            rf"{_FRAMEWORK}(?:TransToProtoVarType|TransToPhiDataType)\(([\w.>-]+(?:\(\))?)\)"
        ),
        r"\1",
    ),
    (re.compile(rf"{_FRAMEWORK}(?:TransToProtoVarType|TransToPhiDataType)\b"), ""),
    (re.compile(rf"{_FRAMEWORK}SizeOfType\b"), "phi::SizeOf"),
)


def holds_dtype(name: str, default: str | None, code: str) -> bool:
    """Whether an int attribute is a dtype's number. PHI numbers them differently."""
    read = rf'\w+(?:\.|->)(?:template )?(?:Attr|Attrs\(\)\.Get)<int>\("{re.escape(name)}"\)'
    spellings = "|".join(
        [read, *(rf"\b{local}\b" for local in re.findall(rf"(\w+) =\s*{read}", code))]
    )
    if "VarType" not in (default or "") and not re.search(rf"{_CAST}(?:{spellings})", code):
        return False
    if re.search(
        rf"(?:{spellings})\s*(?:[=!]=\s*\d|[<>]=?\s*[1-9])|switch \((?:{spellings})", code
    ):
        raise UnprovenError(f"the dtype in {name} is compared with a number; use VarType's names")
    return True
