"""How Paddle offers an operator in Python: the `python_api` key, and python_api_info.yaml.

These change no kernel signature, so they are checked and not kept.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

from phi_codegen.diagnostics import did_you_mean, quote
from phi_codegen.spec.entry import Entry, open_entry
from phi_codegen.spec.log import SpecLog
from phi_codegen.spec.model import Specs
from phi_codegen.spec.yaml_nodes import Node

_HOOKS = ("pre_process", "args_mapper")
_KEYS = ("name", "args_alias", *_HOOKS)
_HOOK_KEYS = ("func", "dygraph_func", "static_func")
_DEFAULT_ALIASES = "use_default_mapping"
_MAX_SUGGESTIONS = 50


def check_python_api(
    entry: Entry, arguments: Collection[str] | None, other_keys: Iterable[str] = ()
) -> None:
    """`arguments` are the operator's, if they are known."""
    entry.check_keys((*_KEYS, *other_keys))
    entry.texts("name")
    for key in _HOOKS:
        if hook := entry.child(key):
            hook.check_keys(_HOOK_KEYS)
    aliases = entry.child("args_alias")
    if aliases is None:
        return
    aliases.flag(_DEFAULT_ALIASES)
    for name, (key_node, _) in aliases.mapping.pairs.items():
        if name != _DEFAULT_ALIASES:
            aliases.texts(name)
            # A mapper is C++ that reads Python's arguments, whatever their names.
            if arguments is not None and entry.node("args_mapper") is None:
                known = (*arguments, _DEFAULT_ALIASES)
                entry.is_among("args_alias", name, key_node.location, known, "an argument")


def check_python_api_file(
    nodes: Iterable[Node], specs: Specs, unreadable: Collection[str] | None, log: SpecLog
) -> None:
    """`unreadable` names the operators that failed to parse; None if a whole file did."""
    missing = 0
    for entry, name in filter(None, (open_entry(node, ("op",), log) for node in nodes)):
        # `relu_` is the in-place form of `relu`.
        spellings = (name.value, name.value.removesuffix("_"))
        ops = [op for spelling in spellings for op in specs.definitions_of(spelling)]
        arguments = dict.fromkeys(arg.name for op in ops for arg in op.args)
        check_python_api(entry, arguments if ops else None, ["op"])
        if not ops and unreadable is not None and not any(s in unreadable for s in spellings):
            missing += 1
            known = [op.name for op in specs.operators] if missing <= _MAX_SUGGESTIONS else []
            advice = did_you_mean(name.value, known, "define it")
            message = f"no operator is named {quote(name.value)}; {advice}"
            entry.mistake("op", name.location, "missing-op", message)
