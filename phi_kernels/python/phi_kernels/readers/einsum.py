"""An Einstein sum as transposes and batched matrix products, from left to right."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from phi_kernels.errors import ArgumentValueError
from phi_kernels.ir.sizes import broadcast
from phi_kernels.readers.integers import matmul
from phi_kernels.readers.operand import Operand

_TERM = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"
_ELLIPSIS_LABELS = "0123456789"


class _Term(NamedTuple):
    tensor: Operand
    labels: str

    def sizes(self, labels: str) -> list[int]:
        return [self.tensor.shape[self.labels.index(label)] for label in labels]

    def arranged(self, labels: str) -> Operand:
        return self.tensor.transpose(*map(self.labels.index, labels))

    def summed_to(self, kept: Collection[str]) -> _Term:
        axes = [axis for axis, label in enumerate(self.labels) if label not in kept]
        return _Term(self.tensor.reduce("sum", axes), _among(self.labels, kept))


def einsum(equation: str, operands: Sequence[Operand]) -> Operand:
    left, arrow, result = equation.replace(" ", "").partition("->")
    texts = left.split(",")
    if len(texts) != len(operands) or not all(re.fullmatch(_TERM, t) for t in (*texts, result)):
        raise ArgumentValueError(f"{equation!r} is not an equation for {len(operands)} operands")
    terms = [_term(operand, text) for operand, text in zip(operands, texts, strict=True)]
    hidden = _among(_ELLIPSIS_LABELS, "".join(term.labels for term in terms))
    if not arrow:
        result = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    result = result.replace("...", hidden)

    total = terms[0]
    for index, term in enumerate(terms[1:], start=2):
        total = _contract(total, term, result + "".join(later.labels for later in terms[index:]))
    return total.summed_to(result).arranged(result)


def _among(labels: str, allowed: Collection[str]) -> str:
    return "".join(label for label in labels if label in allowed)


def _term(tensor: Operand, text: str) -> _Term:
    """With a label for every axis, and the diagonal taken where a label is repeated."""
    hidden = tensor.rank - len(text.replace("...", ""))
    labels = text.replace("...", _ELLIPSIS_LABELS[len(_ELLIPSIS_LABELS) - hidden :])
    if len(labels) != tensor.rank:
        raise ArgumentValueError(f"{text!r} does not fit an operand of shape {tensor.shape}")
    while repeated := next((label for label in labels if labels.count(label) > 1), None):
        pair = (labels.index(repeated), labels.rindex(repeated))
        rest = [axis for axis in range(tensor.rank) if axis not in pair]
        size = tensor.shape[pair[0]]
        flat = tensor.transpose(*pair, *rest).reshape(size * size, *(tensor.shape[a] for a in rest))
        tensor = flat.take(flat.arange(size) * (size + 1), 0)
        labels = repeated + "".join(labels[axis] for axis in rest)
    return _Term(tensor, labels)


def _contract(x: _Term, y: _Term, needed: str) -> _Term:
    x, y = x.summed_to(needed + y.labels), y.summed_to(needed + x.labels)
    shared = _among(x.labels, y.labels)
    batch, inner = _among(shared, needed), _among(shared, set(shared) - set(needed))
    rows, columns = (_among(t.labels, set(t.labels) - set(shared)) for t in (x, y))
    depth = broadcast(x.sizes(inner), y.sizes(inner))

    def matrices(term: _Term, own: str) -> Operand:
        full = term.arranged(batch + own + inner).expand(*term.sizes(batch + own), *depth)
        return full.reshape(*term.sizes(batch), math.prod(term.sizes(own)), math.prod(depth))

    product = matmul(matrices(x, rows), matrices(y, columns), False, True)
    shape = (*product.shape[:-2], *x.sizes(rows), *y.sizes(columns))
    return _Term(product.reshape(*shape), batch + rows + columns)
