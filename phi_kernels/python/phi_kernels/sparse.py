"""Gradients that touch few rows of a table, and the step that applies them in place."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from phi_kernels import _native, _ops
from phi_kernels._native import Tensor
from phi_kernels.errors import ArgumentTypeError, ArgumentValueError, Error

if TYPE_CHECKING:
    from phi_kernels._typing import TensorLike


@dataclass(frozen=True, eq=False)
class SelectedRows:
    """A matrix of `height` rows, which is zero but for `value[i]` added to each row `rows[i]`.

    Rows may repeat. The row `padding_idx` stays zero.
    """

    rows: Tensor
    value: Tensor
    height: int
    padding_idx: int | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.value.shape[-1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.value.dtype

    def to_dense(self) -> Tensor:
        zeros = Tensor(np.zeros(self.shape, self.dtype)).to(self.value.place)
        return _ops.sparse_sgd(zeros, self.rows, self.value, -1, _as_attribute(self.padding_idx))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ArgumentValueError("SelectedRows becomes an array only as a copy")
        return np.asarray(self.to_dense(), dtype)

    def __add__(self, other: SelectedRows) -> SelectedRows:
        if not isinstance(other, SelectedRows):
            return NotImplemented
        if (self.shape, self.padding_idx) != (other.shape, other.padding_idx):
            raise ArgumentValueError(
                f"cannot add SelectedRows of shape {self.shape} and padding_idx {self.padding_idx} "
                f"to one of shape {other.shape} and padding_idx {other.padding_idx}"
            )
        rows = _ops.concat([_ops.cast(part.rows, "int64") for part in (self, other)])
        value = _ops.concat([self.value, other.value])
        return SelectedRows(rows, value, self.height, self.padding_idx)


def embedding_sparse_grad(
    x: TensorLike, weight: TensorLike, out_grad: TensorLike, padding_idx: int = -1
) -> SelectedRows:
    """The gradient of `embedding` by weight. It shares the memory of row-major x and out_grad."""
    call = {"x": x, "weight": weight, "out_grad": out_grad, "padding_idx": padding_idx}
    _native.check_call("embedding_grad", call)
    shape = Tensor(weight).shape
    rows = _ops.reshape(x, [-1])
    if shape[1] == 0:  # reshape would read that size as "keep".
        value = Tensor(np.zeros((rows.size, 0), Tensor(out_grad).dtype)).to(rows.place)
    else:
        value = _ops.reshape(out_grad, [-1, shape[1]])
    return SelectedRows(rows, value, shape[0], None if padding_idx == -1 else padding_idx)


def push_sparse(
    table: TensorLike,
    keys: TensorLike | SelectedRows,
    grads: TensorLike | None = None,
    learning_rate: float = 0.01,
    *,
    optimizer: Literal["sgd", "adagrad"] = "sgd",
    moment: TensorLike | None = None,
    epsilon: float = 1e-6,
    padding_idx: int | None = None,
) -> None:
    """Sums the gradients of equal keys, and updates those rows of `table` in place.

    `grads` has a row for each key; a `SelectedRows` stands for both. Adagrad also updates
    `moment`, which has the table's shape. The key `padding_idx` is passed over. The result is the
    same at any thread count, and an error leaves `table` and `moment` unchanged.

    `table` is a writable float32 or float64 matrix, and a key outside it is an error. For the sum
    g, "adagrad" does `moment += g * g` and `row -= learning_rate * g / (sqrt(moment) + epsilon)`.
    Sums are in the table's dtype, and sorting the keys takes 16 bytes for each.
    """
    if optimizer not in ("sgd", "adagrad"):
        raise ArgumentValueError(
            f"push_sparse: optimizer is {optimizer!r}; expected 'sgd' or 'adagrad'"
        )
    if (optimizer == "adagrad") != (moment is not None):
        raise ArgumentTypeError(
            "push_sparse: optimizer='adagrad' and moment, which starts as zeros, go together"
        )
    _check_dtype(table)
    if isinstance(keys, SelectedRows) == (grads is not None):
        raise ArgumentTypeError("push_sparse: expected keys and grads, or one SelectedRows")
    if isinstance(keys, SelectedRows):
        _check_fits(keys, Tensor(table).shape, padding_idx)
        padding_idx = keys.padding_idx if padding_idx is None else padding_idx
        grads, keys = keys.value, keys.rows
    assert grads is not None
    padding, keys = _as_attribute(padding_idx), _as_signed(keys)
    try:
        if moment is None:
            _ops.sparse_sgd_(table, keys, grads, learning_rate, padding)
        else:
            _ops.sparse_adagrad_(table, keys, grads, moment, learning_rate, epsilon, padding)
    except Error as error:
        raise type(error)(re.sub(r"^sparse_\w+:", "push_sparse:", str(error))) from None


def _as_attribute(padding_idx: int | None) -> int:
    return -1 if padding_idx is None else padding_idx


def _as_signed(keys: Any) -> Any:
    """Hashed keys are often unsigned, which tensors are not."""
    if not isinstance(keys, np.ndarray) or keys.dtype.kind != "u":
        return keys
    if (largest := int(keys.max(initial=0))) >= 2**63:
        raise ArgumentValueError(f"push_sparse: keys holds {largest}; expected a row of table")
    return keys.view(np.int64) if keys.dtype == np.uint64 else keys.astype(np.int64)


def _check_dtype(table: TensorLike) -> None:
    """A 16-bit table would be widened whole for each push."""
    if (dtype := str(getattr(table, "dtype", "")).rpartition(".")[2]).endswith("float16"):
        raise ArgumentTypeError(f"push_sparse: table is {dtype}; expected float32 or float64")


def _check_fits(grad: SelectedRows, shape: tuple[int, ...], padding_idx: int | None) -> None:
    if grad.shape != shape:
        raise ArgumentValueError(
            f"push_sparse: the gradient has shape {grad.shape}; expected {shape}, that of table"
        )
    if None not in (padding_idx, grad.padding_idx) and padding_idx != grad.padding_idx:
        raise ArgumentValueError(
            f"push_sparse: padding_idx is {padding_idx}, but the gradient's is {grad.padding_idx}"
        )
