"""Code that loads an attribute from a tensor, such as `axis` from AxisTensor.

PHI does that load itself and passes a Scalar or IntArray. A branch goes only if it does nothing
but that load; what else depends on the tensor being there asks `FromTensor()`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from tree_sitter import Node

from phi_codegen.migrate.binding.cpp_types import canonical
from phi_codegen.migrate.binding.model import Binding, Slot
from phi_codegen.migrate.binding.values import Kind, Read
from phi_codegen.migrate.legacy.outline import span_of
from phi_codegen.migrate.rewrite.branches import Pruner
from phi_codegen.migrate.rewrite.scopes import Local
from phi_codegen.migrate.text.edits import Span
from phi_codegen.migrate.text.tokens import squeeze
from phi_codegen.spec import Role

# Paddle's ways to copy a tensor's value to the host.
_LOADERS = re.compile(
    r"Get(New)?(Data|Attr)From(Shape)?Tensor(List)?|get_new_data_from_tensor(list)?"
    r"|TensorToVector|TensorCopy(Sync)?|CPUPlace|Wait|data|static_cast|Input|device_context"
)
_GATHERERS = re.compile(r"(else)?if|is_\w+_place|place|push_back|vector")
# Operators that only walk over a tensor or a list: a loop's head, an end pointer, `->`, `auto*`.
_BOOKKEEPING = re.compile(
    r"for\(size_t(\w+)=0;\1<\w+\.size\(\);\+\+\1\)|\+\w+->numel\(\)|-(?=>)|(?<=auto)\*|\[0\]"
)
_COMPUTES = re.compile(r"[-+/%?!]|[-+*/]=|\+\+|--|if|for|while|return")
_IS_THERE = re.compile(r"(\w+)(?:\.size\(\)(?:>|!=)0U?L?|!=nullptr)?|!(\w+)\.empty\(\)")
_IFDEF = re.compile(r"^[ \t]*#[ \t]*(?:ifn?def\s+\w+|else|endif)[ \t]*$", re.MULTILINE)


class Carriers:
    def __init__(self, pruner: Pruner, binding: Binding, reads: Mapping[Span, Read]) -> None:
        self._pruner, self._binding, self._reads = pruner, binding, reads
        self._scopes, self._tokens = pruner.scopes, pruner.scopes.tokens
        self._carried = {
            span: read
            for span, read in reads.items()
            if read.name in binding.carriers
            and read.kind in (Kind.INPUT, Kind.INPUTS, Kind.HAS_INPUT)
        }
        self._aliases: dict[Local, str] = {}
        for span, read in self._carried.items():
            local = self._scopes.initialised_by(span)
            if local is None or not local.is_own_statement or read.kind is Kind.HAS_INPUT:
                continue
            if not any(map(self._scopes.is_reassigned, self._scopes.uses(local))):
                self._aliases[local] = read.name
        # Conditions that become FromTensor() of these carriers' parameters.
        self.tests: dict[Span, list[Read]] = {}

    def rewrite(self) -> None:
        if self._carried and self._rewrite_getter():
            return
        for node in self._scopes.nodes if self._carried else ():
            if node.type != "if_statement" or not self._pruner.is_live(node.start_byte):
                continue
            in_block = node.parent is not None and node.parent.type == "compound_statement"
            if in_block and self._pruner.can_prune(node):
                self._rewrite_chain(node)
        for local in self._aliases:
            starts = (self._tokens[index].start for index in self._scopes.uses(local))
            if self._pruner.is_live(local.scope[0]) and not any(map(self._pruner.is_live, starts)):
                self._pruner.remove(span_of(local.declaration))

    def _rewrite_getter(self) -> bool:
        """A function that returns the value from whichever form is there returns the parameter."""
        block = self._scopes.function.body
        assert block is not None
        statements, names, last = _statements(block), [], None
        aliases = {span_of(local.declaration) for local in self._aliases}
        for statement in (s for s in statements if span_of(s) not in aliases):
            if last is not None:
                return False
            rest: Node | None = statement
            while rest and rest.type == "if_statement":
                condition, branch = (
                    rest.child_by_field_name(f) for f in ("condition", "consequence")
                )
                tested = self._tested(condition) if condition else None
                if not (tested and branch and self._returns_copy(branch)):
                    return False
                names += tested
                otherwise = rest.child_by_field_name("alternative")
                rest = otherwise.named_children[-1] if otherwise else None
            last = rest
        if last and last.type == "compound_statement" and len(_statements(last)) == 1:
            last = _statements(last)[0]
        # An #ifdef that parses inside a branch goes whole with that branch.
        if last is None or last.type != "return_statement" or block.has_error:
            return False
        indices = self._indices(span_of(last))
        read = self._reads.get(self._tokens.span(indices[0] + 1, indices[-1] - 1))
        slot = read and self._binding.names.get((Role.ATTRIBUTE, read.name))
        if {self._binding.carriers[name] for name in names} != {slot}:
            return False
        self._pruner.drop((block.start_byte, last.start_byte))
        self._pruner.edits.replace(
            (statements[0].start_byte, statements[-1].end_byte), span_of(last)
        )
        return True

    def _returns_copy(self, branch: Node) -> bool:
        """Whether the branch gathers the tensors' elements, computes nothing, and returns them."""
        statements, span = _statements(branch), span_of(branch)
        code = _IFDEF.sub("", self._scopes.function.source.masked[slice(*span)])
        text = _BOOKKEEPING.sub("", squeeze(code))
        called = re.findall(r"(\w+)(?:<[\w:]*>)?\(", text)
        words = set(self._texts(branch))
        return (
            bool(statements)
            and statements[-1].type == "return_statement"
            and self._texts(branch).count("return") == 1
            and all(_LOADERS.fullmatch(name) or _GATHERERS.fullmatch(name) for name in called)
            and not re.search(r"[-+/%?!^#]|[\w)\]]\*[\w(]|(?<!\w)\d|==|<=|>=", text)
            and not words
            & {
                parameter.name
                for parameter in self._scopes.function.parameters
                if "Context" not in parameter.type
            }
            and self._touches(span)
            and not any(
                span[0] <= s < span[1] for s, e in self._reads if (s, e) not in self._carried
            )
        )

    def _rewrite_chain(self, head: Node) -> None:
        """Handles `if (one carrier) {...} else if (another) {...} else {...}`."""
        links: list[tuple[Node, Node, list[str]]] = []
        rest: Node | None = head
        while rest and rest.type == "if_statement":
            condition, branch = (rest.child_by_field_name(f) for f in ("condition", "consequence"))
            tested = self._tested(condition) if condition else None
            if not (tested and condition and branch and branch.type == "compound_statement"):
                break
            links.append((condition, branch, tested))
            otherwise = rest.child_by_field_name("alternative")
            rest = otherwise.named_children[-1] if otherwise else None
        if not links:
            return
        condition, branch, tested = links[0]
        statements = _statements(branch)
        if len(links) == 1 and not self._touches(span_of(branch)):
            if self._pruner.only_throws(branch) or self._covers(tested):
                self._ask_parameter(condition, tested)
            return
        slots = {self._binding.carriers[name] for _, _, names in links for name in names}
        loads = [self._load(link_branch) for _, link_branch, _ in links]
        targets = {load and load[0] for load in loads}
        target = targets.pop() if len(targets) == len(slots) == 1 else None
        if target is None or not self._holds_attribute(target, slots.pop(), head, rest):
            return
        after = [
            _statements(b)[load[1] :] for (_, b, _), load in zip(links, loads, strict=True) if load
        ]
        if not any(after):
            self._replace_chain(head, rest)
        elif len(links) == 1 and rest is None and self._covers(tested):
            for statement in statements[: -len(after[0])]:
                self._pruner.remove(span_of(statement))
            self._ask_parameter(condition, tested)

    def _replace_chain(self, head: Node, rest: Node | None) -> None:
        if rest is None:
            self._pruner.remove(span_of(head))
            return
        kept = _statements(rest)[0]
        self._pruner.drop((head.start_byte, kept.start_byte))
        self._pruner.edits.replace(span_of(head), span_of(kept))

    def _ask_parameter(self, condition: Node, tested: list[str]) -> None:
        span = self._tokens.span(*self._pruner.token_range(condition))
        self._pruner.drop(span)
        one_each = {self._binding.carriers[name]: name for name in tested}
        self.tests[span] = [Read(Kind.FROM_TENSOR, name) for name in one_each.values()]

    def _tested(self, condition: Node) -> list[str] | None:
        """The carriers in a condition that only asks whether any of them is there."""
        first, last = self._pruner.token_range(condition)
        bars = [i for i in range(first, last) if self._tokens[i].text == "||"]
        tested = []
        for start, end in zip([first - 1, *bars], [*bars, last + 1], strict=True):
            read = self._carried.get(self._tokens.span(start + 1, end - 1))
            local = self._scopes.local_at(start + 1 + (self._tokens[start + 1].text == "!"))
            if read and read.kind is not Kind.INPUTS:
                tested.append(read.name)
            elif local in self._aliases and _IS_THERE.fullmatch(
                "".join(self._tokens.texts(start + 1, end - 1))
            ):
                tested.append(self._aliases[local])
            else:
                return None
        return tested

    def _covers(self, tested: list[str]) -> bool:
        """FromTensor() cannot tell a parameter's carriers apart, so the test must name them all."""
        carriers = self._binding.carriers
        slots = {carriers[name] for name in tested}
        return all(name in tested for name, slot in carriers.items() if slot in slots)

    def _indices(self, span: Span) -> range:
        return range(self._tokens.at(span[0]), self._tokens.at(span[1]))

    def _texts(self, node: Node) -> list[str]:
        return [self._tokens[index].text for index in self._indices(span_of(node))]

    def _variables(self, span: Span) -> list[tuple[int, Local]]:
        named = (index for index in self._indices(span) if self._tokens.is_plain_name(index))
        return [(index, local) for index in named if (local := self._scopes.local_at(index))]

    def _touches(self, span: Span) -> bool:
        return any(span[0] <= start < span[1] for start, _ in self._carried) or any(
            local in self._aliases for _, local in self._variables(span)
        )

    def _load(self, branch: Node) -> tuple[Local, int] | None:
        """The outer variable that the first statements fill from the tensor, and their number."""
        statements = _statements(branch)
        for count, statement in enumerate(statements, 1):
            span = span_of(statement)
            if not self._only_copies(span):
                return None
            written = [
                local
                for index, local in self._variables(span)
                if local.scope[0] < branch.start_byte and self._scopes.is_reassigned(index)
            ]
            if written:
                loading, after = (branch.start_byte, span[1]), (span[1], branch.end_byte)
                leaks = any(loading[0] < v.scope[0] < loading[1] for _, v in self._variables(after))
                others = {v for _, v in self._variables(loading) if v.scope[0] < loading[0]}
                others -= {written[0], *self._aliases}
                is_pure = all(re.search("ctx|context|place", v.name) for v in others)
                if len(written) > 1 or leaks or self._touches(after) or not is_pure:
                    return None
                return (written[0], count) if self._touches(loading) else None
        return None

    def _only_copies(self, span: Span) -> bool:
        tokens = self._tokens
        for index in self._indices(span):
            token = tokens[index]
            if tokens.texts(index, index + 3) == ["(", "1", ")", ";"] and self._scopes.local_at(
                index - 1
            ):
                return tokens[index - 2].text == ">"  # a vector with room for the value
            if _COMPUTES.fullmatch(token.text) or (token.kind == "number" and token.text != "0"):
                return False
            is_declarator = self._scopes.local_at(index + 1) and tokens[index + 2].text == "="
            if token.text == "*" and not (self._scopes.is_prefix(index) or is_declarator):
                return False
            if token.text == "(" and not _LOADERS.fullmatch(
                tokens[tokens.name_before(index) or 0].text
            ):
                return False
        return not any(
            span[0] <= start < span[1]
            for start, end in self._reads
            if (start, end) not in self._carried
        )

    def _copied_list(self, target: Local) -> Node | None:
        """For `target(a.begin(), a.end())`, the value of `a`, if that has no other use."""
        start = self._tokens.at(target.scope[0])
        listed = "".join(self._tokens.texts(start + 1, start + 15))
        original = self._scopes.local_at(start + 2)
        if original and re.fullmatch(r"\((\w+)\.begin\(\),\1\.end\(\)\);\S*", listed):
            return original.value if len(self._scopes.uses(original)) == 2 else None
        return None

    def _holds_attribute(self, target: Local, slot: Slot, head: Node, rest: Node | None) -> bool:
        """Whether `target` has the attribute's own value when no tensor is given."""
        if rest is None:
            # A use before the load saw the attribute, and would now see the tensor's value.
            earlier = [
                self._scopes.enclosing(self._tokens.span(index, index), ("expression_statement",))
                for index in self._scopes.uses(target)
                if self._tokens[index].start < head.start_byte
            ]
            value = target.value or self._copied_list(target)
            if value is None or not all(n and self._texts(n)[0] == "VLOG" for n in earlier):
                return False
            first, last = self._pruner.token_range(value)
            if self._tokens[first].text == "static_cast" and canonical(
                self._tokens[first + 2].text
            ) == canonical(target.type):
                first, last = first + 5, last - 1
            span = self._tokens.span(first, last)
        else:
            statements = _statements(rest) if rest.type == "compound_statement" else []
            indices = self._indices(span_of(statements[0])) if len(statements) == 1 else range(0)
            if len(indices) < 4 or self._scopes.local_at(indices[0]) is not target:
                return False
            if self._tokens[indices[1]].text != "=":
                return False
            span = self._tokens.span(indices[2], indices[-2])
        read = self._reads.get(span)
        return (
            read is not None
            and read.kind is Kind.ATTRIBUTE
            and self._binding.names.get((Role.ATTRIBUTE, read.name)) is slot
            and canonical(target.type) in ("auto", read.type)
        )


def _statements(block: Node) -> list[Node]:
    return [child for child in block.named_children if child.type != "comment"]
