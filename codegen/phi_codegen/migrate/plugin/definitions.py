"""What the classes in one REGISTER_OPERATOR say that a plug-in needs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from phi_codegen.migrate.findings import Todo, UnprovenError
from phi_codegen.migrate.legacy.corpus import Corpus
from phi_codegen.migrate.legacy.gradients import Gradient, Handed, gradient_of
from phi_codegen.migrate.legacy.kernel_types import CHOOSER, read_choice
from phi_codegen.migrate.legacy.op_makers import REGISTRATION, OpMakers
from phi_codegen.migrate.legacy.outline import Function
from phi_codegen.migrate.text.source import Source, readable
from phi_codegen.spec import Role

_COMMENT = re.compile(r'AddComment\(\s*(?:R"(\w*)\((.*?)\)\1"|"([^"\\]*)"\s*\))', re.DOTALL)
_LONGEST_SUMMARY = 400
_READ = r"(?<!Set)Attrs?[<(]"
_PASSED_ON = (
    r"(?:\w+_GET\w*\([\w:<>]+,)?(?:this->)?(?:template)?"
    r'(?:Get)?Attr(?:<[\w:<>]+>)?\("{}"\)\)?'
)
_SCALING = re.compile(
    r'SetType\("(?:scale|assign)"\);[\w>.-]+SetInput\("X",(?:this->)?OutputGrad\("(\w+)"\)\);'
    r'[\w>.-]+SetOutput\("Out",([^;]+)\);(?:[\w>.-]+SetAttr\("scale",(-?[\d.]+f?)\);)?'
)


@dataclass(frozen=True)
class Scaling:
    """A gradient that only scales an output's: for each input, that output and the factor."""

    gradient: Gradient
    terms: dict[str, tuple[str, str]]


@dataclass(eq=False)
class Definition:
    name: str
    corpus: Corpus
    makers: OpMakers
    source: Source
    offset: int

    def todo(self, reason: str) -> Todo:
        return self.source.todo(self.offset, reason)

    def method(self, name: str, base: str | None = None) -> Function | None:
        """The operator's own, or the one that it inherits; or that of its class `base`."""
        own = [entry.class_name for entry in self.makers.listed(self.name)[:1]]
        return self.makers.member(self.name, base or "".join(own), name)

    def _of_listed(self, name: str) -> Function | None:
        listed = self.makers.listed(self.name)[1:]
        members = (self.makers.member(self.name, entry.class_name, name) for entry in listed)
        return next(filter(None, members), None)

    def summary(self) -> str:
        """The first paragraph of the OpMaker's comment that is more than a title."""
        make = self._of_listed("Make")
        found = _COMMENT.search(make.source.text, *make.span) if make else None
        paragraphs = re.split(r"\n\s*\n", readable(found[2] or found[3] or "") if found else "")
        texts = [" ".join(text.split()) for text in paragraphs if text.strip()]
        fitting = [text for text in texts if len(text) < _LONGEST_SUMMARY and "$" not in text]
        return next((text for text in fitting if len(text.split()) > 5), "".join(fitting[:1]))

    def dtype_sources(self) -> list[str] | None:
        """The arguments from which the kernel's dtype may come. None: all inputs have it."""
        chooser = self.method(CHOOSER)
        if chooser is None:
            return None
        try:
            choice = read_choice(chooser)
        except UnprovenError:
            # Its paths may differ in the place alone, or read the argument in another way.
            names = set(
                re.findall(
                    r'(?:put(?:Var)?(?:<[\w:]+>)?\(|Type\(\w+, )"(\w+)"',
                    chooser.source.text[slice(*chooser.span)],
                )
            )
            return list(names) if len(names) == 1 else []
        return [choice.argument] if choice.argument else [] if choice.constant else None

    def gradient(self) -> Gradient | Scaling | None:
        makers = [
            e.class_name
            for e in self.makers.listed(self.name)
            if re.search("Grad.*Maker", e.class_name)
        ]
        if all(name == "EmptyGradOpMaker" for name in makers):
            return None
        maker = self._of_listed("Apply") or self._of_listed("operator()")
        code = "".join(token.text for token in maker.tokens.items) if maker else ""
        if scaling := self._scaling(code):
            return scaling
        if maker is None and not makers[0].startswith("DefaultGradOp"):
            raise UnprovenError(f"the gradient maker {makers[0]} was not found; give its file too")
        gradient = gradient_of(self.name, self.makers) if code.count("SetType(") <= 1 else None
        if (
            gradient is None
            or not gradient.op.endswith("_grad")
            or (maker and maker.name != "Apply")
        ):
            made = " and ".join(re.findall(r'SetType\("(\w+)"', code)) or "another operator"
            raise UnprovenError(f"its gradient maker makes {made}; write a gradient kernel")
        for name, value in re.findall(r'SetAttr\("(\w+)",([^;]*)\);', code):
            if not re.fullmatch(_PASSED_ON.format(name), value):
                raise UnprovenError(
                    f"its gradient maker computes {name}; move that into the kernel"
                )
        if asked := _decided_by_attribute(code, gradient):
            raise UnprovenError(
                f"an attribute decides whether its gradient maker passes {asked}; "
                "move that into the kernel"
            )
        return gradient

    def _scaling(self, code: str) -> Scaling | None:
        declared = {(each.role, each.name): each for each in self.makers.of(self.name)}
        steps, terms = _SCALING.findall(code), {}
        for output, target, factor in steps:
            held = re.search(rf"{re.escape(target)}=([^;]+)", code)
            if x := re.search(r'InputGrad\("(\w+)"', held[1] if held else target):
                terms[x[1]] = output, factor or "1"
        is_whole = len(terms) == code.count("SetType(") and code.count("SetAttr") == sum(
            bool(s[2]) for s in steps
        )
        pairs = [((Role.INPUT, x), (Role.OUTPUT, output)) for x, (output, _) in terms.items()]
        is_whole &= not re.search(_READ, code)
        if not terms or not is_whole or not all(set(pair) <= set(declared) for pair in pairs):
            return None
        tensors = [
            Handed(role, key[1], declared[key], is_gradient=True)
            for pair in pairs
            for role, key in zip((Role.OUTPUT, Role.INPUT), pair, strict=True)
        ]
        return Scaling(Gradient(f"{self.name}_grad", tuple(tensors), frozenset()), terms)


def _decided_by_attribute(code: str, gradient: Gradient) -> str | None:
    """A tensor that the maker hands over only for some attributes. A spec hands it over always."""
    is_asking = re.search(_READ, re.sub(r"SetAttr(?:Map)?\([^;]*", "", code))
    return next((t.name for t in gradient.tensors if t.is_conditional and is_asking), None)


def read_definitions(corpus: Corpus, makers: OpMakers, source: Source) -> Iterator[Definition]:
    for call in REGISTRATION.finditer(source.masked):
        if not source.is_in_macro(call.start()):
            yield Definition(call[1], corpus, makers, source, call.start())
