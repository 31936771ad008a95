"""What the text and the drawing of a plan show."""

from typing import NamedTuple


class PlannedStep(NamedTuple):
    op: str
    kernel: str
    inputs: tuple[str, ...]  # an input's name, "%3" for a result of step 3, or "const"
    outputs: str
    extras: tuple[str, ...]
    fused: tuple[str, ...]  # the operators that it stands for
    notes: tuple[str, ...]  # copies of inputs, and why it was not fused
    origin: str  # the model's node
    sources: tuple[int, ...]  # the steps whose results it reads


class Buffer(NamedTuple):
    """A part of the arena, from the step that fills it to the last that reads it."""

    offset: int
    size: int
    first_step: int
    last_step: int
