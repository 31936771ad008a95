"""One `op` or `backward_op` entry to an Operator, with the checks that need no other entry."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from phi_codegen.diagnostics import did_you_mean, quote
from phi_codegen.spec import syntax
from phi_codegen.spec.defaults import type_mismatch
from phi_codegen.spec.entry import IDENTIFIER, Entry, FieldError, identifier, open_entry
from phi_codegen.spec.layout import SpecFile
from phi_codegen.spec.log import SpecLog
from phi_codegen.spec.model import (
    Argument,
    Extra,
    InferMeta,
    Kernel,
    KernelKey,
    Namespace,
    Operator,
    Output,
    Reference,
)
from phi_codegen.spec.python_api import check_python_api
from phi_codegen.spec.signatures import build_kernel
from phi_codegen.spec.tags import DTYPE_WORDS, TAGS, dtypes_named
from phi_codegen.spec.yaml_nodes import Node, Text

Parsed = TypeVar("Parsed")

# `api` and `backward_api` are the spellings from before September 2022.
_NAME_KEYS = ("op", "backward_op", "api", "backward_api")
_ANNOTATIONS = (
    "interfaces",
    "traits",
    "composite",
    "data_transform",
    "support_dygraph_mode",
    "support_tensor",
)
_KEYS = frozenset((
    *_NAME_KEYS, *_ANNOTATIONS,
    "args", "output", "infer_meta", "kernel", "invoke", "forward", "backward", "optional",
    "intermediate", "inplace", "view", "no_need_buffer", "python_api",
    "doc", "extras", "spatial_rank", "default_from", "own_dtype", "tags", "dtypes",
))  # fmt: skip
_KERNEL_ANNOTATIONS = ("force_backend", "use_gpudnn")
_KERNEL_KEYS = ("func", "param", "data_type", "backend", "layout", *_KERNEL_ANNOTATIONS)
_INFER_META_ANNOTATIONS = ("spmd_rule", "local_shape", "global_shape")
_INFER_META_KEYS = ("func", "param", *_INFER_META_ANNOTATIONS)
_QUALIFIED_NAME = re.compile(rf"{IDENTIFIER.pattern}(?:::{IDENTIFIER.pattern})*")
_CONSTANT = re.compile(r"-?[0-9][0-9.]*f?|true|false|\w+::\w+", re.ASCII)
# A constant, or the C++ function that picks the key.
_COMPUTED_KEY = re.compile(r"\w+::\w+|[A-Z]\w+KernelKey", re.ASCII)
_MAX_SPATIAL_RANK = 8


def read_operator(
    node: Node, file: SpecFile, extras: Mapping[str, Extra] | None, log: SpecLog
) -> Operator | str | None:
    """The operator; just its name if its signature cannot be read; None if it has no name."""
    opened = open_entry(node, _NAME_KEYS, log)
    if opened is None:
        return None
    entry, name = opened
    entry.check_keys(_KEYS)
    keys = entry.mapping.pairs
    name_key = next(key for key in _NAME_KEYS if key in keys)
    is_backward = name_key.startswith("backward")
    errors_before = len(log.diagnostics)
    entry.require("args", "output", *(["forward"] if is_backward else []))
    try:
        identifier(name.value, name.location)
    except FieldError as error:
        entry.fail(name_key, error)
    args = _parse(entry, "args", syntax.parse_args) or ()
    outputs = _parse(entry, "output", syntax.parse_outputs) or ()
    forward = _parse(entry, "forward", syntax.parse_forward)
    if len(log.diagnostics) > errors_before:
        return name.value

    _check_arguments(entry, args, outputs)
    input_names = dict.fromkeys(arg.name for arg in args if arg.type.is_tensor)
    output_names = dict.fromkeys(output.name for output in outputs)
    optional = entry.names_among("optional", input_names | output_names, "an input or an output")
    intermediate = entry.names_among("intermediate", output_names, "an output")
    args = tuple(
        replace(arg, optional=True) if arg.name in optional and arg.name in input_names else arg
        for arg in args
    )
    outputs = tuple(
        replace(output, optional=output.name in optional, intermediate=output.name in intermediate)
        for output in outputs
    )
    kernel, infer_meta = entry.child("kernel"), entry.child("infer_meta")
    arg_names = dict.fromkeys(arg.name for arg in args)
    if python_api := entry.child("python_api"):
        check_python_api(python_api, arg_names)
    return Operator(
        name=name.value,
        namespace=file.namespace,
        file=file.name,
        args=args,
        outputs=outputs,
        kernels=_read_kernels(kernel, file.namespace, args, outputs) if kernel else (),
        kernel_key=_read_kernel_key(kernel, arg_names) if kernel else KernelKey(),
        infer_meta=_read_infer_meta(infer_meta, arg_names) if infer_meta else None,
        invoke=entry.string("invoke"),
        forward=forward,
        backward=_parse(entry, "backward", _parse_reference),
        inplace=_read_pairs(
            entry, "inplace", (input_names, "an input"), (output_names, "an output")
        ),
        view=_read_pairs(entry, "view", (input_names, "an input"), (output_names, "an output")),
        no_need_buffer=entry.names_among("no_need_buffer", input_names, "an input"),
        extras=() if extras is None else _read_extras(entry, extras, arg_names),
        spatial_rank=_parse(entry, "spatial_rank", _parse_spatial_rank),
        default_from=_read_default_from(entry, args),
        own_dtype=entry.names_among("own_dtype", input_names, "an input"),
        tags=entry.names_among("tags", TAGS, "a tag"),
        dtypes=dtypes_named(entry.names_among("dtypes", DTYPE_WORDS, "a dtype or a class of them")),
        doc=entry.string("doc") or "",
        annotations=entry.annotations(_ANNOTATIONS)
        + (kernel.annotations(_KERNEL_ANNOTATIONS) if kernel else ())
        + (infer_meta.annotations(_INFER_META_ANNOTATIONS) if infer_meta else ()),
        location=name.location,
    )


def _parse(entry: Entry, key: str, parse: Callable[[Text], Parsed]) -> Parsed | None:
    text = entry.text(key)
    parsed = None
    try:
        parsed = parse(text) if text else None
    except* FieldError as group:
        for error in group.exceptions:
            assert isinstance(error, FieldError)
            entry.fail(key, error)
    return parsed


def _parse_reference(text: Text) -> Reference:
    return Reference(identifier(text.value.strip(), text.location), text.location)


def _parse_function_name(text: Text) -> str:
    name = text.value.strip()
    return name if _QUALIFIED_NAME.fullmatch(name) else identifier(name, text.location)


def _parse_spatial_rank(text: Text) -> int:
    if text.value not in map(str, range(1, _MAX_SPATIAL_RANK + 1)):
        message = f"found {quote(text.value)}; write a number from 1 to {_MAX_SPATIAL_RANK}"
        raise FieldError(text.location, "bad-value", message)
    return int(text.value)


def _check_arguments(entry: Entry, args: Sequence[Argument], outputs: Sequence[Output]) -> None:
    groups: dict[str, Sequence[Argument | Output]] = {"args": args, "output": outputs}
    for key, group in groups.items():
        seen = set()
        for item in group:
            if item.name in seen:
                message = f"'{item.name}' is declared twice; rename or remove one"
                entry.mistake(key, item.location, "duplicate-name", message)
            seen.add(item.name)
    after_attribute = False
    for arg in args:
        if arg.default and (mismatch := type_mismatch(arg.default, arg.type)):
            entry.mistake("args", arg.location, "default-type", f"{arg.name}: {mismatch}")
        if arg.type.is_tensor and after_attribute:
            message = f"tensor '{arg.name}' follows an attribute; put the tensors first"
            entry.mistake("args", arg.location, "argument-order", message)
        after_attribute |= not arg.type.is_tensor


def _read_kernels(
    entry: Entry, namespace: Namespace, args: Sequence[Argument], outputs: Sequence[Output]
) -> tuple[Kernel, ...]:
    entry.check_keys(_KERNEL_KEYS, _KEYS)
    entry.require("func")
    mentions = _parse(entry, "func", syntax.parse_kernels) or ()
    passed = args
    if entry.node("param"):
        by_name = {arg.name: arg for arg in args}
        names = entry.names_among("param", by_name, "an argument")
        if len(names) < len(entry.words("param")):
            return ()  # No signature is better than a guessed one.
        passed = [by_name[name] for name in names]
        if len(set(names)) < len(names):
            name, location = [word for word in entry.words("param") if names.count(word[0]) > 1][-1]
            entry.mistake(
                "param", location, "duplicate-name", f"'{name}' is listed twice; remove one"
            )
    input_count = sum(arg.type.is_tensor for arg in args)
    for mention in mentions:
        for tags, count, what in (
            (mention.input_tags, input_count, "inputs"),
            (mention.output_tags, len(outputs), "outputs"),
        ):
            if tags is not None and len(tags) != count:
                message = f"{mention.name} tags {len(tags)} {what} of {count}; give each one tag"
                entry.mistake("func", mention.location, "tag-count", message)
    return tuple(build_kernel(mention, namespace, args, passed, outputs) for mention in mentions)


def _read_kernel_key(entry: Entry, args: Collection[str]) -> KernelKey:
    def sources(key: str) -> tuple[str, ...]:
        return tuple(
            word
            for word, location in entry.words(key)
            if _COMPUTED_KEY.fullmatch(word)
            or entry.is_among(
                key, word.removeprefix("complex(").rstrip(")"), location, args, "an argument"
            )
        )

    return KernelKey(sources("data_type"), sources("backend"), sources("layout"))


def _read_infer_meta(entry: Entry, args: Collection[str]) -> InferMeta | None:
    entry.check_keys(_INFER_META_KEYS, _KEYS)
    entry.require("func")
    function = _parse(entry, "func", _parse_function_name)
    params = tuple(
        word
        for word, location in entry.words("param")
        if _CONSTANT.fullmatch(word) or entry.is_among("param", word, location, args, "an argument")
    )
    if function is None:
        return None
    return InferMeta(function, params if entry.node("param") else None, entry.mapping.location)


def _read_pairs(
    entry: Entry, key: str, *sides: tuple[Collection[str], str]
) -> tuple[tuple[str, str], ...]:
    pairs = []
    for pair in _parse(entry, key, syntax.parse_pairs) or ():
        known = [entry.is_among(key, *word, *side) for word, side in zip(pair, sides, strict=True)]
        if all(known):
            pairs.append((pair[0][0], pair[1][0]))
    return tuple(pairs)


def _read_default_from(entry: Entry, args: Sequence[Argument]) -> tuple[tuple[str, str], ...]:
    attrs = {arg.name: arg for arg in args if not arg.type.is_tensor}
    pairs = _read_pairs(entry, "default_from", (attrs, "an attribute"), (attrs, "an attribute"))
    targets = [target for _, target in pairs]
    for source, target in pairs:
        given, wanted = attrs[source].type, attrs[target].type
        if (given.element, given.is_list) != (wanted.element, wanted.is_list):
            problem = (
                f"{wanted} {target} cannot take the value of {given} {source}; give them one type"
            )
        elif source in targets or targets.count(target) > 1:
            problem = (
                f"'{target}' needs exactly one source that has no source itself; remove a pair"
            )
        else:
            continue
        location = entry.mapping.pairs["default_from"][1].location
        entry.mistake("default_from", location, "default-type", problem)
    return pairs


def _read_extras(
    entry: Entry, declared: Mapping[str, Extra], args: Collection[str]
) -> tuple[Extra, ...]:
    listed: dict[str, Extra] = {}
    for name, location in entry.words("extras"):
        if name not in declared:
            advice = did_you_mean(name, declared, "declare it there")
            entry.mistake(
                "extras", location, "unknown-name", f"{quote(name)} is not in extras.yaml; {advice}"
            )
        elif name in listed:
            entry.mistake(
                "extras", location, "duplicate-name", f"'{name}' is listed twice; remove one"
            )
        elif shadowed := [spelling for spelling in declared[name].spellings if spelling in args]:
            message = f"extra '{name}' shadows the argument '{shadowed[0]}'; keep one of the two"
            entry.mistake("extras", location, "extra-shadows-argument", message)
        else:
            listed[name] = declared[name]
    return tuple(listed.values())
