"""The checks that compare one entry with another."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from phi_codegen.diagnostics import Location, did_you_mean
from phi_codegen.spec.layout import group_of
from phi_codegen.spec.log import SpecLog
from phi_codegen.spec.model import Forward, OneDnnOp, OpCompat, Operator, OpVersion, Specs

# A suggestion scans every name, so their number is bounded to keep the check linear.
_MAX_SUGGESTIONS = 50


def cross_check(specs: Specs, unreadable: Collection[str] | None, log: SpecLog) -> None:
    """`unreadable` names the entries that failed to parse; None if a whole file did."""
    _check_duplicate_operators(specs, log)
    for entries in (specs.compat, specs.versions, specs.onednn):
        _check_duplicate_entries(entries, log)
    _check_shadowing(specs, log)
    _check_shared_kernels(specs, log)
    _check_gradients(specs, log)
    if unreadable is not None:
        _check_references(specs, unreadable, log)


def _check_duplicate_operators(specs: Specs, log: SpecLog) -> None:
    first: dict[tuple[str, ...], Operator] = {}
    for op in specs.definitions:
        earlier = first.setdefault((op.namespace, group_of(op.file), op.name), op)
        if earlier is not op:
            key = "backward_op" if op.is_backward else "op"
            message = (
                f"{op.name}: {key}: already defined at {earlier.file}:{earlier.location.line}; "
                "rename or remove one"
            )
            log.mistake(op.location, "duplicate-op", message)


def _check_duplicate_entries(
    entries: Sequence[OpCompat | OpVersion | OneDnnOp], log: SpecLog
) -> None:
    first: dict[str, Location] = {}
    for entry in entries:
        if entry.name in first:
            message = (
                f"{entry.name}: op: already listed on line {first[entry.name].line}; merge the two"
            )
            log.mistake(entry.location, "duplicate-op", message)
        first.setdefault(entry.name, entry.location)


def _check_shadowing(specs: Specs, log: SpecLog) -> None:
    for op in specs.operators:
        if op.is_backward:
            continue  # It shares its forward operator's entry, which is reported once.
        names = {arg.name for arg in op.args}
        for extra in specs.extras_of(op):
            if extra.name in names:
                message = (
                    f"{op.name}: extra '{extra.name}' shadows the argument at "
                    f"{op.file}:{op.location.line}; keep one of the two"
                )
                log.mistake(extra.location, "extra-shadows-argument", message)


def _check_shared_kernels(specs: Specs, log: SpecLog) -> None:
    for name, uses in specs.kernels.items():
        first_op, first = uses[0]
        for op, kernel in uses[1:]:
            differs = [param.type for param in kernel.params] != [
                param.type for param in first.params
            ]
            if (
                differs
                and group_of(op.file) == group_of(first_op.file)
                and op.name != first_op.name
            ):
                message = (
                    f"{op.name}: kernel.func: '{name}' has other parameters in {first_op.name} "
                    f"({first_op.file}:{first.location.line}); "
                    "make them agree, or rename one kernel"
                )
                log.mistake(kernel.location, "kernel-conflict", message)


def _check_references(specs: Specs, unreadable: Collection[str], log: SpecLog) -> None:
    missing = 0
    for op in specs.definitions:
        for key, reference in (("forward", op.forward), ("backward", op.backward)):
            if reference is None or reference.name in unreadable:
                continue
            if not _named(specs, reference.name, op):
                missing += 1
                names = (
                    other.name
                    for other in specs.operators
                    if other.namespace is op.namespace and other is not op
                )
                advice = did_you_mean(
                    reference.name, names if missing <= _MAX_SUGGESTIONS else (), "define it"
                )
                message = f"{op.name}: {key}: no operator is named '{reference.name}'; {advice}"
                log.mistake(reference.location, "missing-op", message)


def _named(specs: Specs, name: str, user: Operator) -> list[Operator]:
    """The definitions that `user` can mean by `name`, those of its own file group first."""
    found = specs.definitions_of(name, user.namespace) or specs.definitions_of(
        f"{name}_", user.namespace
    )
    return sorted(found, key=lambda op: group_of(op.file) != group_of(user.file))


def _check_gradients(specs: Specs, log: SpecLog) -> None:
    for op in specs.definitions:
        if op.backward and (gradients := _named(specs, op.backward.name, op)):
            claimed = {grad.forward.name.rstrip("_") for grad in gradients if grad.forward}
            if op.name.rstrip("_") not in claimed:
                owner = f"the gradient of {min(claimed)}" if claimed else "no backward_op"
                message = (
                    f"{op.name}: backward: '{op.backward.name}' is {owner}; "
                    "name this operator's own"
                )
                log.mistake(op.backward.location, "backward-mismatch", message)
        if op.forward is None:
            continue
        candidates = [
            list(_disagreements(op.forward, real)) for real in _named(specs, op.forward.name, op)
        ]
        problems = candidates[0] if candidates and all(candidates) else []
        for location, problem in [*problems, *_unexplained(op, op.forward)]:
            log.mistake(location, "backward-mismatch", f"{op.name}: {problem}")


def _disagreements(claimed: Forward, real: Operator) -> Iterator[tuple[Location, str]]:
    """Tensors pair by position, because a double gradient renames them. Defaults can differ."""
    where = f"{real.name} ({real.file}:{real.location.line})"
    if len(claimed.args) != len(real.args):
        message = (
            f"forward: {len(claimed.args)} arguments, but {where} has {len(real.args)}; "
            "copy its args"
        )
        yield claimed.location, message
    else:
        for ours, theirs in zip(claimed.args, real.args, strict=True):
            renamed = ours.name != theirs.name and not ours.type.is_tensor
            if renamed or ours.type.cpp_value != theirs.type.cpp_value:
                message = (
                    f"forward: '{ours.type} {ours.name}' is '{theirs.type} {theirs.name}' in "
                    f"{where}; make them agree"
                )
                yield ours.location, message
    if [output.type for output in claimed.outputs] != [output.type for output in real.outputs]:
        outputs = ", ".join(map(str, real.outputs))
        yield claimed.location, f"forward: the outputs of {where} are {outputs}; copy them"


def _unexplained(op: Operator, forward: Forward) -> Iterator[tuple[Location, str]]:
    """What a gradient takes or gives that its forward operator cannot supply or use."""
    inputs = [arg.name for arg in forward.args if arg.type.is_tensor]
    outputs = [output.name for output in forward.outputs]
    available = [*inputs, *outputs, *(f"{name}_grad" for name in outputs)]
    attrs = {arg.name: arg for arg in forward.args if not arg.type.is_tensor}
    for arg in op.args:
        if arg.type.is_tensor:
            if arg.name not in available:
                advice = did_you_mean(arg.name, available, "remove it")
                yield (
                    arg.location,
                    f"args: '{arg.name}' is no input, output or output gradient of "
                    f"{forward.name}; {advice}",
                )
        elif arg.name not in attrs:
            if arg.default is None:
                advice = did_you_mean(arg.name, attrs, "give it a default")
                yield (
                    arg.location,
                    f"args: '{arg.name}' is no attribute of {forward.name}; {advice}",
                )
        elif arg.type.cpp_value != attrs[arg.name].type.cpp_value:
            yield (
                arg.location,
                f"args: '{arg.name}' is {arg.type} here and {attrs[arg.name].type} in "
                "forward; make them agree",
            )
    gradients = [f"{name}_grad" for name in inputs]
    for output in op.outputs:
        # A fused operator also returns the gradients of its intermediate results.
        if output.name not in (*gradients, *available, *(target for _, target in op.inplace)):
            advice = did_you_mean(output.name, gradients, "name it INPUT_grad")
            yield (
                output.location,
                f"output: '{output.name}' is the gradient of no input of {forward.name}; {advice}",
            )
