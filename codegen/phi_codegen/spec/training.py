"""autocast.yaml and composites.yaml."""

from __future__ import annotations

import ast
import keyword
from collections.abc import Collection, Iterable, Iterator

from phi_codegen.diagnostics import Location, did_you_mean, quote
from phi_codegen.spec.entry import Entry, FieldError, identifier, open_entry
from phi_codegen.spec.log import SpecLog
from phi_codegen.spec.model import Composite, Namespace, Operator, Specs
from phi_codegen.spec.yaml_nodes import Node, Text

_AUTOCAST_RULES = ("low", "float32", "keep")
# Defined in phi_kernels/autograd/helpers.py.
HELPERS = (
    "activate", "add_bias", "align", "arrange", "broadcast_like", "filled", "guarded_softmax",
    "insert_axes", "merge_heads", "plus", "pool_like", "repeat_heads", "reshape_like",
    "rotate_halves", "split_heads", "sum_like", "without_padding",
)  # fmt: skip
_ATTRIBUTES = ("shape", "ndim", "dtype")
_PLAIN_SYNTAX = (
    ast.Constant, ast.List, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.keyword,
    ast.Subscript, ast.Slice, ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.Load,
)  # fmt: skip


def read_autocast(nodes: Iterable[Node], specs: Specs, log: SpecLog) -> tuple[tuple[str, str], ...]:
    rules = []
    seen: set[str] = set()
    for node in nodes:
        if opened := open_entry(node, ("autocast",), log):
            entry, rule = opened
            entry.check_keys(("autocast", "ops"))
            if entry.is_among("autocast", rule.value, rule.location, _AUTOCAST_RULES, "a rule"):
                rules += [(op.name, rule.value) for op in _operators(entry, "ops", specs, seen)]
    return tuple(rules)


def read_composites(nodes: Iterable[Node], specs: Specs, log: SpecLog) -> tuple[Composite, ...]:
    composites = []
    seen: set[str] = set()
    for node in nodes:
        if opened := open_entry(node, ("composite",), log):
            entry, _ = opened
            entry.check_keys(("composite", "formula", "gradients"))
            key = "formula" if entry.node("formula") else "gradients"
            for op in _operators(entry, "composite", specs, seen):
                try:
                    composites.append(_read_composite(entry, key, op, specs))
                except FieldError as error:
                    entry.fail(key, error)
                    break
    return tuple(composites)


def _operators(entry: Entry, key: str, specs: Specs, seen: set[str]) -> Iterator[Operator]:
    known = {op.name: op for op in specs.operators if op.namespace is Namespace.DENSE}
    for name, location in entry.words(key):
        if name in seen:
            entry.mistake(key, location, "duplicate-name", f"'{name}' is listed twice; remove one")
        elif entry.is_among(key, name, location, known, "an operator"):
            seen.add(name)
            yield known[name]


def _read_composite(entry: Entry, key: str, op: Operator, specs: Specs) -> Composite:
    where = entry.mapping.location
    if op.backward:
        raise FieldError(where, "bad-value", f"{op.name} has a backward operator; keep one of them")
    if ("formula" in entry.mapping.pairs) == ("gradients" in entry.mapping.pairs):
        raise FieldError(where, "missing-key", "give either formula or gradients")
    outputs = [output.name for output in op.outputs]
    given = ["attrs", *(arg.name for arg in op.args)]
    if key == "formula":
        given += [extra.name for extra in op.extras]
    else:
        given += [*outputs, *(f"{name}_grad" for name in outputs)]
    reader = _Expressions(op, specs, given)
    steps = []
    child = entry.child(key)
    for name_node, _ in child.mapping.pairs.values() if child else ():
        name = identifier(name_node.value, name_node.location)
        if name.startswith("_") or keyword.iskeyword(name):
            raise FieldError(name_node.location, "bad-name", f"'{name}' cannot name a step")
        if key == "gradients" and name not in (arg.name for arg in op.inputs):
            raise FieldError(
                name_node.location, "unknown-name", f"'{name}' is no input of {op.name}"
            )
        if child and (text := child.text(name)):
            steps.append((name, reader.read(text)))
            if key == "formula":
                reader.assigned.add(name)
    if key == "formula" and (unset := [name for name in outputs if name not in reader.assigned]):
        raise FieldError(where, "missing-key", f"it gives {op.name} no '{unset[0]}'; add that")
    return Composite(op.name, key == "formula", tuple(steps), tuple(sorted(reader.reads)))


class _Expressions(ast.NodeTransformer):
    """Lets through only arithmetic on known names, and calls of operators and helpers."""

    def __init__(self, op: Operator, specs: Specs, given: Collection[str]) -> None:
        self._specs, self._given = specs, given
        self._synonyms = {"same": op.name, **({"forward": op.forward.name} if op.forward else {})}
        self._where: Location = op.location
        self.assigned: set[str] = set()
        self.reads: set[str] = set()

    def read(self, text: Text) -> str:
        self._where = text.location
        try:
            return ast.unparse(self.visit(ast.parse(text.value.strip(), mode="eval").body))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            message = f"{quote(text.value)} is not an expression"
            raise FieldError(text.location, "syntax", message) from None

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id not in self.assigned:
            if node.id not in self._given:
                raise self._unknown(node.id, self._given)
            self.reads.add(node.id)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = ast.unparse(node.func)
        name = self._synonyms.get(name, name)
        if name not in HELPERS and not self._specs.operator(name):
            raise self._unknown(name, [*HELPERS, *(op.name for op in self._specs.operators)])
        function = ast.Attribute(ast.Name("_f"), name)
        return ast.Call(function, [*map(self.visit, node.args)], [*map(self.visit, node.keywords)])

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr not in _ATTRIBUTES:
            raise self._unknown(node.attr, _ATTRIBUTES)
        return super().generic_visit(node)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, _PLAIN_SYNTAX):
            message = f"{quote(ast.unparse(node))} is not arithmetic, a condition or a call"
            raise FieldError(self._where, "syntax", message)
        return super().generic_visit(node)

    def _unknown(self, name: str, known: Collection[str]) -> FieldError:
        advice = did_you_mean(name, known, "remove it")
        return FieldError(self._where, "unknown-name", f"{quote(name)} is not known here; {advice}")
