"""Reads a plug-in's onnx.yaml, and holds each entry to its operator's spec."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from phi_codegen.diagnostics import did_you_mean
from phi_codegen.spec.model import Operator
from phi_kernels.onnx_mappings import OUR_DOMAIN, NodeMapping

_KINDS: dict[str, type] = {
    **dict.fromkeys(("domain", "op_type", "op"), str),
    **dict.fromkeys(("inputs", "outputs"), list),
    **dict.fromkeys(("attributes", "defaults", "accepts"), dict),
}
_RESERVED_DOMAINS = ("", "ai.onnx", OUR_DOMAIN)


class MappingError(Exception):
    """Says where in the file, and what is wrong."""


def read_mappings(file: Path, operators: Mapping[str, Operator]) -> list[NodeMapping]:
    try:
        text = file.read_text(encoding="utf-8")
        entries, tree = yaml.safe_load(text) or [], yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise MappingError(f"{file}: error: {' '.join(str(error).split())}") from None
    if not isinstance(entries, list):
        raise MappingError(f"{file}:1: error: expected a list; start each entry with '- '")
    found: dict[tuple[str, str], NodeMapping] = {}
    for index, entry in enumerate(entries):
        try:
            mapping = _checked(entry, operators)
            if found.setdefault((mapping.domain, mapping.op_type), mapping) is not mapping:
                raise ValueError(f"{mapping.domain}.{mapping.op_type} is mapped twice")
        except ValueError as error:
            assert tree
            line = tree.value[index].start_mark.line + 1
            raise MappingError(f"{file}:{line}: error: {error}") from None
    return list(found.values())


def _checked(entry: Any, operators: Mapping[str, Operator]) -> NodeMapping:
    if not isinstance(entry, dict) or not {"domain", "op_type", "op"} <= entry.keys():
        raise ValueError("an entry needs the keys domain, op_type and op")
    _expect(entry, _KINDS, "key")
    for key, value in entry.items():
        if not isinstance(value, _KINDS[key]):
            raise ValueError(f"{key} is {value!r:.60}; expected a {_KINDS[key].__name__}")
    mapping = NodeMapping(**entry)
    if mapping.domain in _RESERVED_DOMAINS:
        raise ValueError(f"the nodes of the domain {mapping.domain!r} have their meaning already")
    _expect([mapping.op], operators, "operator")
    op = operators[mapping.op]
    types = {arg.name: str(arg.type) for arg in op.args}
    types |= {name: str(extra.type) for extra in op.extras for name in extra.spellings}
    names = [*(mapping.inputs or ()), *mapping.attributes.values(), *mapping.defaults]
    _expect(names, types, f"argument or extra of {op.name}")
    outputs = [name for name in mapping.outputs or () if name != ""]
    _expect(outputs, [output.name for output in op.outputs], f"output of {op.name}")
    if len(set(outputs)) < len(outputs):
        raise ValueError("outputs names one twice")
    if mapping.outputs is not None and any(str(out.type) != "Tensor" for out in op.outputs):
        raise ValueError(f"{op.name} returns a list, so its outputs keep their order")
    if not all(isinstance(values, list) for values in mapping.accepts.values()):
        raise ValueError("accepts needs a list of values for each attribute")
    # YAML reads 1e-5 as text.
    defaults = {
        name: _each(float, value) if types[name].startswith(("float", "double")) else value
        for name, value in mapping.defaults.items()
    }
    try:
        return NodeMapping(*json.loads(json.dumps(mapping._replace(defaults=defaults))))
    except TypeError:
        raise ValueError("a value is neither a number, a text nor a list of those") from None


def _each(convert: Callable[[str], Any], value: Any) -> Any:
    if isinstance(value, list):
        return [_each(convert, member) for member in value]
    return convert(value) if isinstance(value, str) else value


def _expect(names: Iterable[Any], known: Iterable[str], what: str) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            advice = did_you_mean(str(name), known, f"there are {', '.join(known):.300}")
            raise ValueError(f"no {what} is named {name!r}; {advice}")
