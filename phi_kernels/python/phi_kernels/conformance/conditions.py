"""The circumstances of a call, none of which may change its result."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from phi_kernels.conformance.calls import signature_of, tensors_in, with_defaults
from phi_kernels.conformance.draw import Draw
from phi_kernels.conformance.layouts import LAYOUTS
from phi_kernels.conformance.references import Arguments

OTHER_VALUES, OTHER_ATTRIBUTES, OTHER_EXTRAS = "other values", "other attributes", "other extras"
_PREDECESSORS = "", OTHER_VALUES, OTHER_ATTRIBUTES, OTHER_EXTRAS
_LAYOUT_SLOTS = 4
# These move the call to another backend, must agree with ResidualData, and cost precision.
_NOT_HINTS = ("use_onednn", "fuse_residual_connection", "allow_tf32")


@dataclass(frozen=True)
class Conditions:
    layouts: tuple[str, ...]  # the tensors take them in turn
    preceded_by: str
    threads: bool
    hints: Arguments

    def layouts_of(self, arguments: Arguments) -> dict[str, str]:
        labels = (label for label, _ in tensors_in(arguments))
        return {label: self.layouts[i % len(self.layouts)] for i, label in enumerate(labels)}

    def describe(self, arguments: Arguments) -> list[str]:
        layouts = self.layouts_of(arguments).items()
        return [
            *(f"{label} {layout}" for label, layout in layouts if layout != LAYOUTS[0]),
            *(f"{name}={value}" for name, value in self.hints.items()),
            *([f"after calls with {self.preceded_by}"] if self.preceded_by else []),
        ]


def draw_conditions(draw: Draw, op: str) -> Conditions:
    """Takes a fixed number of choices, so that shrinking the call leaves them in place."""
    return Conditions(
        layouts=tuple(draw.pick((LAYOUTS[0],) * 3 + LAYOUTS) for _ in range(_LAYOUT_SLOTS)),
        preceded_by=draw.pick(_PREDECESSORS),
        threads=draw.chance(0.15),
        hints={
            name: not extra["default"]
            for name, extra in signature_of(op).extras.items()
            if isinstance(extra["default"], bool)
            and not (extra["changes_result"] or extra["deprecated"] or name in _NOT_HINTS)
            and draw.chance(0.4)
        },
    )


def with_each_predecessor(choices: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """The choices of the same case after each kind of earlier calls."""
    for kind in range(1, len(_PREDECESSORS)):
        yield (*choices[:_LAYOUT_SLOTS], kind, *choices[_LAYOUT_SLOTS + 1 :])


def _another(value: Any) -> Any:
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return value + 1 if value >= 0 else value - 1
    if isinstance(value, float):
        return value / 2 + 0.125
    if isinstance(value, list) and value:
        return value[::-1] if value != value[::-1] else [_another(item) for item in value]
    return value


def with_other_attributes(op: str, arguments: Arguments) -> Iterator[Arguments]:
    """Each differs in one attribute. InferMeta may refuse it."""
    filled = with_defaults(op, arguments)
    for name in signature_of(op).attributes:
        if (value := _another(filled[name])) is not filled[name]:
            yield {**arguments, name: value}


def with_other_extras(op: str, arguments: Arguments) -> Iterator[Arguments]:
    """Each has one result-changing extra more, or one less."""
    for name, extra in signature_of(op).extras.items():
        if extra["changes_result"] and name in arguments:
            yield {key: value for key, value in arguments.items() if key != name}
        elif extra["changes_result"] and extra["default"] is not None:
            choices = (choice for choice in extra["choices"] if choice != extra["default"])
            yield {**arguments, name: next(choices, _another(extra["default"]))}
